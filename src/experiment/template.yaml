# yaml-language-server: $schema=experiment.schema.json
# Commented-out values are the defaults or, where marked, examples.

title: Structured compaction at 16K
question: Does a 16K context with structured compaction resolve as many tasks as the full history?

# `register` fixes the dataset and the sample. All else can be edited freely until `freeze`.
dataset:
  source: verified # or lite, full, multilingual, a Hugging Face id, a .parquet, .jsonl or .json file
  # revision: main
sample:
  seed: SEED
  formal: 100 # a number, or a list of task ids
  tuning: 20 # never overlaps with the formal split; may be 0
  stratify_by: repo # or difficulty, or null
  # stratify_by: { outcomes: earlier.csv } # example: group tasks by earlier systems' results, for narrower intervals
# repeats: 1
# looks: 5 # example: test the comparisons after each fifth of the tasks, and stop the arms that are settled

model:
  provider: openai # reads OPENAI_API_KEY and OPENAI_BASE_URL; `foo` reads FOO_API_KEY and FOO_BASE_URL
  name: gpt-5.6-sol
  # api: responses          # or chat, the default for other providers, or messages, the default for anthropic
  reasoning_effort: medium
  # max_output_tokens: 16384
  # extra_body: { top_p: 0.95 } # example: merged into every request
  # US dollars a million tokens. Check them against your provider's.
  prices: { input: 4, cached_input: 0.4, cache_write: 5, output: 20 }

limits:
  cost_per_task: 3 # US dollars; a trial that reaches it ends, and its patch is graded
  budget: 100 # US dollars for both splits; the run pauses there
  # steps: 250
  # command_seconds: 60
  # trial_minutes: 120
# An arm may also override `model`, `limits` and `instructions`. One with another model needs its own prices.
arms:
  full:
    context: { strategy: none }
  structured:
    context: { strategy: structured, limit: 16000, threshold: 12000 } # or handoff, mask, or a file
    # on_overflow: { limit: 24000, threshold: 18000 }                   # example: rerun the trials that overflow
  # mine:                                                               # example: ideas of your own
  #   prompts: { system: prompts/system.md }
  #   tools: { editor: true }
  #   context: { strategy: strategies/mine.ts }
  #   matrix: { context.limit: [16000, 32000] }                         # the arms mine-16k and mine-32k

comparisons:
  - { arm: structured, baseline: full, margin: 0.10 } # no worse, within 10 points

# instructions: Run the tests before you submit.        # example
# platform: linux/amd64
# sandbox: { memory_gb: 16, processes: 8192 }
# grading: { seconds: 1800, network: true, sys_admin: false, memory_gb: 16, processes: 8192 }
