# Reruns the published table (swetrial report published), with every arm paired on the study's 100 tasks.
# docs/published.md gives the steps, the expected cost, and how to run all 500.
title: Context compaction on SWE-bench Verified
question: Does an agent that compacts its context resolve as many tasks as one that keeps its full history?

dataset:
  source: verified
  revision: 78f471bf655a3137b2e8a75af1501690ec009ec3

# This seed draws the study's own tasks.
sample: { seed: 20261104, formal: 100, tuning: 20, stratify_by: repo }

model:
  provider: openai
  name: gpt-5.6-sol
  api: responses
  reasoning_effort: medium
  # US dollars a million tokens. Check them before you register. The price of a cache write is inferred.
  prices: { input: 4, cached_input: 0.4, cache_write: 5, output: 20 }

limits: { steps: 250, cost_per_task: 3, command_seconds: 60, budget: 400 }
grading: { seconds: 1800 }

arms:
  full: { context: { strategy: none } }
  handoff-48k: { context: { strategy: handoff, limit: 48000, threshold: 36000 } }
  handoff-32k: { context: { strategy: handoff, limit: 32000, threshold: 24000 } }
  handoff-24k: { context: { strategy: handoff, limit: 24000, threshold: 18000 } }
  handoff-16k: { context: { strategy: handoff, limit: 16000, threshold: 12000 } }
  structured-16k:
    context: { strategy: structured, limit: 16000, threshold: 12000 }
    # The study chose this rule after it had seen its result. Here it is planned.
    on_overflow: { limit: 24000, threshold: 18000 }

# Neither source registered a margin. 100 tasks cannot show one much below 10 points.
comparisons:
  - { arm: structured-16k, baseline: full, margin: 0.10 }
  - { arm: handoff-16k, baseline: full, margin: 0.10 }
  - { arm: structured-16k, baseline: handoff-16k }

# The paper's rows are on all 500 tasks, with another agent. They are shown, and never tested.
references:
  - { name: paper full history, source: "arXiv 2611.05306, Table 3", tasks: 500, resolved: 422, cost_per_task: 0.34 }
  - { name: paper EoCC 48K, source: "arXiv 2611.05306, Table 3", tasks: 500, resolved: 444, cost_per_task: 0.37 }
  - { name: paper EoCC 32K, source: "arXiv 2611.05306, Table 3", tasks: 500, resolved: 425, cost_per_task: 0.37 }
  - { name: paper EoCC 24K, source: "arXiv 2611.05306, Table 3", tasks: 500, resolved: 425, cost_per_task: 0.38 }
  - { name: paper EoCC 16K, source: "arXiv 2611.05306, Table 3", tasks: 500, resolved: 423, cost_per_task: 0.41 }
