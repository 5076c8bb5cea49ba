# The whole pipeline on small open models, in a few minutes and without SONAR.
out: out/demo
shards: 1
codec: translation
corpus:
  per_bin: 20
decoding:
  max_tokens: 80
second_judge:
  sample: 30
hand_sample: 40
