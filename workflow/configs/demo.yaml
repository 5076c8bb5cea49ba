# A small analogue of the study, in a few minutes on 2 cores. This is not SONAR: bart-base
# keeps one vector a token, and copies its input until noise is added, so no noise is the control.
out: out/demo
codec: seq2seq
# Chosen so that half the outputs are exact. Of 30 sentences drawn with seed 1, sizes of 0.7, 0.75,
# 0.8 and 0.9 left 16, 15, 12 and 7 exact.
transforms: [noise: 0.75]
corpus:
  per_bin: 25
decoding:
  strategies: [greedy, nucleus]
  max_tokens: 64
second_judge:
  sample: 30
hand_sample: 40
predictions: demo   # workflow/demo_predictions.yaml; the reference study's are about SONAR
