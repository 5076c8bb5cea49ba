# The settings that most people change. configs/defaults.yaml lists all the others, with their
# defaults and what they do: copy one here to change it.

out: out                  # where everything is written
device: auto              # auto | cpu | cuda | mps
language: null            # such as deu_Latn; if null, it is detected in pairs, and else English

pairs: null               # a file of finished round trips, with `original` and `reconstruction`
texts: null               # or a file of your own texts, to send through the codec
# codec: sonar            # sonar | seq2seq | translation | my_codec.py:Codec
corpus:                   # the built-in sentences, used when there are no pairs or texts
  per_bin: 500            # how many of each of three lengths
decoding:
  strategies: [greedy, nucleus]   # any of greedy, nucleus, beam

judge:
  backend: auto           # runs on this machine, and follows your edits to the rubric;
                          # or nli | local | openai | codex | given | my_judge.py:name
  model: null             # required for openai
  base_url: null          # for openai; null is OpenAI itself
  rubric: rubrics/v3.yaml
second_judge:             # null turns it off
  rubric: rubrics/v4.yaml

hand_labels: []           # files of people's labels, which correct the judge's rate
gates: []                 # further detectors to score, such as [words, entailment]
predictions: predictions.yaml   # edit them before the first run, or put null
