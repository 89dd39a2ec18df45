# One agent fixes a bug until the tests pass, a script lints the fix, and a second agent judges it.
# The Run then waits for a person to merge or dismiss the result.
#
# Set repo.url, and create the Secrets shop-git (token), anthropic (ANTHROPIC_API_KEY) and
# openai (OPENAI_API_KEY).
apiVersion: clawflow.dev/v1alpha1
kind: Flow
metadata:
  name: fix-bug
spec:
  inputs:
    report: {type: string, description: What is broken}
  repo:
    url: https://git.example.com/shop.git
    secretRef: {name: shop-git}
    merge: manual
  # Runs in each workspace, and again when the requirements change. The folder that it makes is not committed.
  setup: python3 -m venv .venv && .venv/bin/pip install -q -r requirements-dev.txt
  agents:
    - name: coder
      kind: claude
      envFrom: [{secretRef: {name: anthropic}}]
    - name: lead
      kind: codex
      leader: true
      merge: never
      envFrom: [{secretRef: {name: openai}}]
  tasks:
    - id: fix
      type: agent
      agent: coder
      prompt: "Fix this, with a test: {{inputs.report}}"
      # A failure goes back to the agent. If the default branch moves, the merge with it must pass this too.
      check: .venv/bin/python -m pytest -q
    - id: lint
      type: script
      dependsOn: [fix]
      command: .venv/bin/python -m ruff check .
    - id: summary
      type: agent
      agent: lead
      dependsOn: [lint]
      prompt: Review the change and say whether to merge it.
  outputs:
    verdict: "{{summary.text}}"
---
apiVersion: clawflow.dev/v1alpha1
kind: Run
metadata:
  name: fix-checkout-total
spec:
  flowRef: {name: fix-bug}
  inputs:
    report: The total ignores the coupon.
