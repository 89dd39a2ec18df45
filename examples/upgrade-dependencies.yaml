# Every night: upgrades a project's dependencies, has one agent repair what broke and another review the
# repair until it passes, and keeps one pull request up to date. A night with no upgrade costs no model call.
#
# Set repo.url and the three commands, and create the Secrets shop-git (token) and anthropic (ANTHROPIC_API_KEY).
apiVersion: clawflow.dev/v1alpha1
kind: Flow
metadata:
  name: upgrade-dependencies
spec:
  triggers:
    - {name: nightly, schedule: "0 2 * * *", timeZone: UTC}
  concurrency: {limit: 1, policy: Forbid}
  budget: {costUSD: 10}
  repo:
    url: https://github.com/example/shop.git
    secretRef: {name: shop-git}
    merge: pullRequest
    pullRequest:
      branch: upgrade-dependencies
      title: Upgrade dependencies
      labels: [dependencies]
  # Runs in each workspace, and again when the lock file changes, so the agents work with the new versions.
  setup: npm ci
  agents:
    - name: coder
      kind: claude
      envFrom: [{secretRef: {name: anthropic}}]
    - name: reviewer
      kind: claude
      merge: never
      envFrom: [{secretRef: {name: anthropic}}]
  steps:
    - id: upgrade
      type: script
      command: |
        npm update --save >&2 && git status --short
      commit: Upgrade dependencies
    - id: repair
      type: agent
      agent: coder
      when: upgrade != ""
      prompt: |
        The last commit upgraded our dependencies. Make the project work with them: replace calls that
        were removed or deprecated, and keep its behaviour. If nothing needs changing, change nothing.
      check: npm test
      review:
        agent: reviewer
        prompt: Reject any change that weakens a test or pins a dependency back.
        maxRounds: 3
