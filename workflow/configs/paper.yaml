# Both raters are one LLM, under two rubrics. Put the key in $OPENAI_API_KEY, or see
# docs/judges.md for a local server. Hosted models are retired, so none is named here: a run without
# `model` stops and lists the server's. For a paper, choose a dated snapshot of a reasoning model.
judge:
  backend: openai
  temperature: null
  reasoning_effort: low
  max_tokens: 4000
