# The SONAR study, and the default of every setting. A file given with --configfile needs only
# the keys that differ. Paths are relative to the folder that you run in.

out: out            # where everything is written
seed: 20210802      # shuffles the corpus, and draws every sample and bootstrap
device: auto        # auto | cpu | cuda | mps; auto takes CUDA or MPS when there is one
shards: auto        # jobs that share the decoding and the judging; auto is one for each GPU, so set it on a cluster
language: null      # one of SONAR's FLORES-200 codes; null detects it in pairs, and means English for a codec

# Where the pairs come from: `pairs`, `vectors` or `texts` if one is set, otherwise the corpus through the codec.
pairs: null         # a file of finished round trips, with `original` and `reconstruction`,
                    # or two files of one text a line: {original: a.txt, reconstruction: b.txt}
vectors: null       # SONAR vectors to decode: {file: vectors.npy, texts: references.txt}
texts: null         # a file of one text a row, all of which are used, in place of `corpus`
codec: sonar        # sonar | seq2seq | translation, each with its block below; or my_codec.py:Codec
transforms: []      # each adds a condition: [noise: 0.3, quantise: 4, my_transform.py:shrink]
systems: {}         # several at once, each with its own settings: {base: {}, mine: {codec: ...}}
watch: []           # the files and folders that your own parts depend on; with none, they run afresh every time

columns: {}         # your headings for our names: {answer: response, hand_label: verdict, text: body}
by: []              # columns of `pairs` or `texts` whose every value gets a rate: [domain, language];
                    # [[domain, year]] crosses two; a corpus has [source]
score_spoilt_input: false   # true scores a file with shifted rows or leftover markup, and the report says so

corpus:
  sources: [sotu, factbook]   # those two built-in texts, or your files, folders and globs
  filter: true                # false keeps headings, markup and fragments, and reports them apart
  fold_punctuation: false     # true turns curly quotes and long dashes into ASCII before encoding
  bins: [[8, 15], [16, 25], [26, 40]]   # lengths in the codec's tokens, ends included
  per_bin: 500                # 500 puts a 4% rate within about one point

decoding:
  strategies: [greedy, nucleus]   # any of greedy, nucleus, beam; comparisons are paired
  seed: 21                    # of nucleus sampling and of the noise
  top_p: 0.9
  temperature: 0.6            # applied before top_p; 0.6 is fairseq2's default
  beam_size: 5                # SONAR's own default
  max_tokens: 128             # longer outputs are cut and counted; raise it with the bins

sonar:
  weights: null               # a folder with the three files; null downloads Meta's (6.5 GB)
  decoder: null               # null is the basic one; or finetuned (Meta's), or a checkpoint's path
  download_url: https://dl.fbaipublicfiles.com/SONAR   # or your mirror of it
  engine: auto                # native | sonar-space | auto, which is native if it matches sonar-space
  precision: fp32             # fp32 | int8 (x86 CPUs) | bf16 | fp16; the report says how many outputs differ
  batch_size: null            # sentences at a time; null suits the engine and the device
  ignore_failed_self_check: false   # true carries on, and the report says so

seq2seq:                      # a Hugging Face encoder-decoder, with one vector a token
  model: facebook/bart-base
  batch_size: 20

translation:                  # out to a pivot language and back, with sequence-to-sequence models
  forward_model: google/flan-t5-base
  forward_prompt: "translate English to German: "   # "" for a model of one language pair
  backward_model: google/flan-t5-base
  backward_prompt: "translate German to English: "
  encoder: sentence-transformers/all-MiniLM-L6-v2   # mean-pooled; gives the cosine
  batch_size: 20

judge:
  backend: auto               # auto | nli | local | openai | codex | given (the file's labels) | my_judge.py:name
  rubric: v3                  # v1 to v4, or a path. If you leave it unset, a study that an earlier
                              # release began keeps v1
  model: null                 # required for openai; null is the backend's default otherwise
  max_failed_share: 0.02      # the run stops when more of the pairs than this can't be judged
  # For auto, nli and local, which run on this machine:
  precision: int8             # int8 | fp32 | bf16 | fp16; where int8 can't run, a wider one is used
  # For auto and nli:
  coefficients: null          # a file from `roundtrip-audit fit`; null takes the shipped ones
  # For auto:
  rubric_reader: HuggingFaceTB/SmolLM3-3B   # the chat model that reads a rubric which you have edited
  # For openai:
  base_url: null              # null is OpenAI itself
  api_key_env: null           # the variable that holds the key; null is OPENAI_API_KEY for OpenAI, and no key elsewhere
  temperature: 0              # null for reasoning models, which reject the field
  max_tokens: 1000            # for each pair in a call, reasoning included; null sends no limit
  max_tokens_field: max_completion_tokens   # max_tokens for Ollama
  extra_body: {}              # further request fields, sent as they are
  # For openai and codex:
  reasoning_effort: null      # such as low; null sends none
  batch_size: 1               # pairs in one call; more is cheaper, and answers can then shift
  concurrency: 4              # calls in flight
  attempts: 3                 # tries for each pair before it counts as failed
  timeout: 120                # seconds for one call

second_judge:                 # null turns it off; keys left unset are taken from judge,
                              # but beside a judge of your own the backend is nli. Beside auto or nli,
                              # it rates only English pairs until you name a model or backend here
  rubric: v4                  # if unset, v4 for a judge on v3, and v2 for one on v1
  sample: 150                 # distinct non-exact pairs, spread over conditions and lengths

verdict_cache: null           # null is <out>/kept/verdicts.sqlite; name one file to share it

hand_labels: []               # files of people's labels, kept outside `out`
adjudication: []              # files of labels that overrule theirs, where they differ
dropped_labellers: []         # people whose earlier labels you have taken out on purpose
hand_sample: 100              # pairs drawn for labelling; raising it extends the same sample

# Further detectors to score. cosine, logprob, min-logprob, entropy, chrf and length always are.
# Any of: consistency, words, similarity, contradiction, entailment, hhem, cot, cot-vote, verifier,
# and blend, which fits one blend for each track and brings in words, similarity and entailment.
# Your own is my_gate.py:name, here and wherever else a gate is named.
gates: []

detectors:
  nli_model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli   # contradiction, entailment, consistency
  similarity_model: sentence-transformers/all-MiniLM-L6-v2
  hhem_model: vectara/hallucination_evaluation_model
  reader_model: deepset/roberta-base-squad2      # extractive; scores answers only
  precision: fp32             # fp32 | bf16 | fp16, for these (but not similarity) and the verifier
  samples: 5                  # outputs compared by consistency, and votes in cot-vote

llm: null                     # for cot, cot-vote and answering: the same keys and defaults as judge

verifier:
  base: google/flan-t5-base   # a sequence-to-sequence or causal model
  preset: auto                # cpu | gpu | auto, which is gpu on CUDA
  examples: 3200              # half with a planted error, half reworded harmlessly
  labelled: []                # files of your own labelled pairs, to train on as well
  adapter: null               # the folder of a verifier trained earlier; null trains one

mitigations:                  # for the `mitigations` target; the first two also for the safe decoder
  candidates: 8               # decodes to choose among, the bare one included
  most_withheld: 0.05         # the threshold withholds at most this share of faithful outputs
  least_confidence: 0.7       # abstention withholds below this mean token probability
  gate: cosine                # verification returns the candidate that this gate suspects least,
  most_suspicion: 0.1         # or withholds when its score is above this; 0.1 is a cosine of 0.9

grounding:                    # for the `grounding` target
  file: null                  # `question`, `context`, `answer`; null generates fictional facts
  questions: 900              # how many to generate
  held_out: 0.2               # the share of contexts that is reported on, and never trained on
  model: google/flan-t5-base  # answers, and is certified; sequence-to-sequence or causal
  answerer: local             # local | llm, which answers through `llm` above
  least_confidence: 0.7       # abstention withholds below this
  gate: verifier              # verification drops each sentence whose score from this gate
  most_suspicion: 0.5         # is above this
  # The detectors to compare; hhem, similarity, cot and cot-vote work here too.
  gates: [consistency, words, contradiction, entailment, reader, verifier]
  triplets: 1200              # the most examples that the verifier trains on
  merlin_arthur:              # null leaves the certificate out
    steps: 120
    hidden_share: 0.5         # of a context's sentences, hidden by Merlin and by Morgana
    weights: [1, 1, 1]        # of the losses on the whole context, Merlin's and Morgana's

probes: null                  # for the `probes` target: a file of your own templates; null is the English set

analysis:
  cosine_bins: [0.90, 0.95, 0.98]   # inner edges of the bins, and the gate thresholds tried
  examples: 10                # fabrications shown for each condition
  resamples: 2000             # for bootstrap intervals
  miss_share: 0.1             # the recommended gate misses at most this share of fabrications,
  confidence: 0.9             # with this probability; these two need 32 fabrications or more

predictions: reference        # reference (five about SONAR), demo, your own file, or null
