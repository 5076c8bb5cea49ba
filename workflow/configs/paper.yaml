# Both raters are one LLM, under rubrics v1 and v2. Put the key in $OPENAI_API_KEY, or see
# docs/judges.md for a local server. For a paper, name a dated snapshot of the model.
judge:
  backend: openai
  model: gpt-5-mini
  temperature: null
  reasoning_effort: low
  max_tokens: 4000
