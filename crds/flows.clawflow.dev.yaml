# Generated from the models in operator/clawflow/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flows.clawflow.dev
spec:
  group: clawflow.dev
  scope: Namespaced
  names:
    kind: Flow
    plural: flows
    singular: flow
    shortNames:
    - cflow
    categories:
    - clawflow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      type: string
    schema:
      openAPIV3Schema:
        type: object
        description: A workflow of agents and deterministic steps.
        required:
        - spec
        properties:
          spec:
            type: object
            description: A workflow of agents and deterministic steps.
            properties:
              env:
                type: array
                description: Environment variables.
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The variable's name.
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                    value:
                      type: string
                      description: Its value; a template.
                    valueFrom:
                      type: object
                      properties:
                        secretKeyRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The name of an object in the same namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              maxLength: 253
                            optional:
                              type: boolean
                              description: Go on without it if it is missing.
                            key:
                              type: string
                              description: The key to read.
                              pattern: ^[-._a-zA-Z0-9]+$
                              maxLength: 253
                          required:
                          - name
                          - key
                          x-kubernetes-preserve-unknown-fields: true
                          description: A key of a Secret. It is masked.
                        configMapKeyRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The name of an object in the same namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              maxLength: 253
                            optional:
                              type: boolean
                              description: Go on without it if it is missing.
                            key:
                              type: string
                              description: The key to read.
                              pattern: ^[-._a-zA-Z0-9]+$
                              maxLength: 253
                          required:
                          - name
                          - key
                          x-kubernetes-preserve-unknown-fields: true
                          description: A key of a ConfigMap.
                      x-kubernetes-preserve-unknown-fields: true
                      description: Where to read its value.
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
              envFrom:
                type: array
                description: Secrets and ConfigMaps to take variables from.
                items:
                  type: object
                  properties:
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The name of an object in the same namespace.
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          maxLength: 253
                        optional:
                          type: boolean
                          description: Go on without it if it is missing.
                      required:
                      - name
                      x-kubernetes-preserve-unknown-fields: true
                      description: Every key of a Secret. They are masked.
                    configMapRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The name of an object in the same namespace.
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          maxLength: 253
                        optional:
                          type: boolean
                          description: Go on without it if it is missing.
                      required:
                      - name
                      x-kubernetes-preserve-unknown-fields: true
                      description: Every key of a ConfigMap.
                    prefix:
                      type: string
                      description: Put before each key.
                      pattern: ^[A-Za-z0-9_]*$
                  x-kubernetes-preserve-unknown-fields: true
              description:
                type: string
                description: What it is for.
              revision:
                type: string
                minLength: 1
                description: Any label; a Run's `flowRef.revision` waits for it.
              inputs:
                type: object
                description: What a Run gives it, by name.
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      description: The type of its value.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                    description:
                      type: string
                      description: What it is for.
                    default:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its value if a Run gives none. Without one it is required.
                    enum:
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      description: The only values allowed.
                  x-kubernetes-preserve-unknown-fields: true
              variables:
                type: object
                description: Variables and their first values.
                x-kubernetes-preserve-unknown-fields: true
              pool:
                type: string
                description: A node pool that the cluster's admin named.
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                maxLength: 253
              runner:
                type: object
                properties:
                  image:
                    type: string
                    minLength: 1
                    description: An image that the pool allows.
                  resources:
                    type: object
                    properties:
                      requests:
                        type: object
                        description: As in a container.
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      limits:
                        type: object
                        description: As in a container.
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                    description: Within what the pool allows.
                x-kubernetes-preserve-unknown-fields: true
                description: The runner's container.
              repo:
                type: object
                properties:
                  url:
                    type: string
                    description: An HTTPS or SSH address; for a local runner, also a path.
                    minLength: 1
                  secretRef:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The name of an object in the same namespace.
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        maxLength: 253
                    required:
                    - name
                    x-kubernetes-preserve-unknown-fields: true
                    description: The Secret with the Git credential.
                  branch:
                    type: string
                    minLength: 1
                    description: The branch to start from and deliver to. Else the remote's default branch.
                  merge:
                    type: string
                    description: What becomes of the result branch.
                    enum:
                    - manual
                    - auto
                    - never
                    - pullRequest
                  pullRequest:
                    type: object
                    properties:
                      title:
                        type: string
                        description: Its title; a template.
                      body:
                        type: string
                        description: Its description; a template. Else the leader's answer.
                      labels:
                        type: array
                        description: Labels to put on it.
                        items:
                          type: string
                          minLength: 1
                      draft:
                        type: boolean
                        description: Open it as a draft.
                      branch:
                        type: string
                        minLength: 1
                        description: A fixed branch, so that Runs update the open one.
                      forge:
                        type: string
                        enum:
                        - github
                        - gitlab
                        description: Else told from `repo.url`.
                      apiBase:
                        type: string
                        minLength: 1
                        description: The forge's API. Else told from `repo.url`.
                    x-kubernetes-preserve-unknown-fields: true
                    description: 'For `merge: pullRequest`.'
                  submodules:
                    type: boolean
                    description: Check submodules out.
                  lfs:
                    type: boolean
                    description: Download the content of Git LFS files.
                  tags:
                    type: boolean
                    description: Fetch tags.
                  depth:
                    type: integer
                    minimum: 1
                    description: Fetch only this many commits of history.
                  sparse:
                    type: array
                    description: Check out only these folders, and the root's files.
                    items:
                      type: string
                      minLength: 1
                  limits:
                    type: object
                    properties:
                      fileSize:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The largest file that is not in LFS, in bytes.
                      newFiles:
                        type: integer
                        description: How many files one task may add.
                        minimum: 0
                    x-kubernetes-preserve-unknown-fields: true
                    description: Work past these is never pushed.
                  protect:
                    type: array
                    description: Globs of the files that no task may change.
                    items:
                      type: string
                      minLength: 1
                required:
                - url
                x-kubernetes-preserve-unknown-fields: true
                description: The Git repository to work on.
              setup:
                x-kubernetes-preserve-unknown-fields: true
                description: 'Prepares each workspace: a shell command, or an object with one in `run`.'
              check:
                type: string
                minLength: 1
                description: A shell command that the result must pass. Else the last `check` on each line of work.
              checkAttempts:
                type: integer
                description: How often the result may fail `check`.
                minimum: 1
              budget:
                type: object
                properties:
                  costUSD:
                    type: number
                    description: Dollars.
                  tokens:
                    type: integer
                    minimum: 1
                    description: Input and output tokens together.
                x-kubernetes-preserve-unknown-fields: true
                description: What a Run may spend.
              timeout:
                x-kubernetes-preserve-unknown-fields: true
                description: How long a Run's tasks may take in all.
              parallelism:
                type: integer
                description: How many turns and scripts run at once.
                minimum: 1
              defaults:
                type: object
                properties:
                  agent:
                    type: string
                    pattern: ^[A-Za-z0-9_-]+$
                    maxLength: 63
                    description: The agent of tasks that name none.
                  retries:
                    type: integer
                    description: Extra attempts after a failure.
                    minimum: 0
                  retryDelay:
                    x-kubernetes-preserve-unknown-fields: true
                    description: The pause before another attempt.
                  onError:
                    type: string
                    description: What follows a task's last failed attempt.
                    enum:
                    - stop
                    - continue
                    - pause
                  timeout:
                    x-kubernetes-preserve-unknown-fields: true
                    description: How long an attempt at work may take.
                x-kubernetes-preserve-unknown-fields: true
                description: Settings for tasks that have none.
              agents:
                type: array
                description: The agents.
                items:
                  type: object
                  properties:
                    env:
                      type: array
                      description: Environment variables.
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The variable's name.
                            pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          value:
                            type: string
                            description: Its value; a template.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a Secret. It is masked.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a ConfigMap.
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to read its value.
                        required:
                        - name
                        x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      type: array
                      description: Secrets and ConfigMaps to take variables from.
                      items:
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a Secret. They are masked.
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a ConfigMap.
                          prefix:
                            type: string
                            description: Put before each key.
                            pattern: ^[A-Za-z0-9_]*$
                        x-kubernetes-preserve-unknown-fields: true
                    kind:
                      type: string
                      enum:
                      - claude
                      - codex
                      - gemini
                      - qwen
                      - opencode
                      - kimi
                      - nanobot
                      - openclaw
                      - custom
                      description: Which CLI it is.
                    description:
                      type: string
                      description: What it is for.
                    model:
                      type: string
                      minLength: 1
                      description: The model, as its CLI names it.
                    thinking:
                      type: string
                      enum:
                      - none
                      - minimal
                      - low
                      - medium
                      - high
                      description: How much it reasons.
                    instructions:
                      type: string
                      description: Standing instructions for all its tasks.
                    skills:
                      type: array
                      description: Skills to install for it.
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The skill's name.
                            pattern: ^[A-Za-z0-9_-]+$
                            maxLength: 63
                          content:
                            type: string
                            description: Its SKILL.md.
                            minLength: 1
                        required:
                        - name
                        - content
                        x-kubernetes-preserve-unknown-fields: true
                    tools:
                      type: string
                      description: What it may do.
                      enum:
                      - all
                      - readOnly
                      - none
                    command:
                      type: array
                      description: The argv of a `custom` agent, or of a kind's CLI.
                      items:
                        type: string
                    args:
                      type: array
                      description: More arguments for its command.
                      items:
                        type: string
                    protocol:
                      type: string
                      enum:
                      - acp
                      description: Drive a `custom` command over ACP.
                    home:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An HTTPS or SSH address; for a local runner, also a path.
                          minLength: 1
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The name of an object in the same namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              maxLength: 253
                          required:
                          - name
                          x-kubernetes-preserve-unknown-fields: true
                          description: The Secret with the Git credential.
                        branch:
                          type: string
                          description: The branch to start from and deliver to.
                          minLength: 1
                      required:
                      - url
                      x-kubernetes-preserve-unknown-fields: true
                      description: A Git repo with its identity, skills and memory.
                    name:
                      type: string
                      description: What tasks call it.
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                    agentRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The name of an object in the same namespace.
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          maxLength: 253
                      required:
                      - name
                      x-kubernetes-preserve-unknown-fields: true
                      description: An Agent. Fields set here override its own.
                    leader:
                      type: boolean
                      description: Its last task gets every report and gives the result.
                    merge:
                      type: string
                      enum:
                      - never
                      description: Keep its commits off every other branch.
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
              tasks:
                type: array
                minItems: 1
                items:
                  type: object
                  required:
                  - type
                  properties:
                    env:
                      type: array
                      description: Environment variables.
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The variable's name.
                            pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          value:
                            type: string
                            description: Its value; a template.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a Secret. It is masked.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a ConfigMap.
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to read its value.
                        required:
                        - name
                        x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      type: array
                      description: Secrets and ConfigMaps to take variables from.
                      items:
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a Secret. They are masked.
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a ConfigMap.
                          prefix:
                            type: string
                            description: Put before each key.
                            pattern: ^[A-Za-z0-9_]*$
                        x-kubernetes-preserve-unknown-fields: true
                    type:
                      type: string
                      enum:
                      - agent
                      - llm
                      - skill
                      - subagent
                      - waitSubagents
                      - script
                      - code
                      - http
                      - condition
                      - loop
                      - set
                      - log
                      - wait
                      - message
                      - approval
                      description: What kind of task it is.
                    id:
                      type: string
                      description: Its name in templates and status. Optional in a sequence.
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                    name:
                      type: string
                      description: A title for people.
                    dependsOn:
                      type: array
                      description: The tasks that must end before it starts.
                      items:
                        type: string
                        pattern: ^[A-Za-z0-9_-]+$
                        maxLength: 63
                    when:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression; if false, the task is skipped.
                    timeout:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long an attempt may take.
                    retries:
                      type: integer
                      minimum: 0
                      description: Extra attempts after a failure.
                    retryDelay:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The pause before another attempt.
                    onError:
                      type: string
                      enum:
                      - stop
                      - continue
                      - pause
                      description: What follows its last failed attempt.
                    rerun:
                      type: boolean
                      description: Whether it runs again after feedback or a repair upstream. Else by its type.
                    agent:
                      type: string
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                      description: Who does it; else `defaults.agent`, or the only agent.
                    thinking:
                      type: string
                      enum:
                      - none
                      - minimal
                      - low
                      - medium
                      - high
                      description: Overrides the agent's `thinking`.
                    outputSchema:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A JSON Schema for its answer.
                    prompt:
                      type: string
                      description: What to do; a template.
                      minLength: 1
                    context:
                      type: string
                      description: Whose reports are added to the prompt.
                      enum:
                      - dependencies
                      - none
                      - all
                    check:
                      type: string
                      minLength: 1
                      description: A shell command. A failure goes back to the agent.
                    checkAttempts:
                      type: integer
                      description: How often `check` may run.
                      minimum: 1
                    review:
                      type: object
                      properties:
                        agent:
                          type: string
                          description: The agent that judges the work.
                          pattern: ^[A-Za-z0-9_-]+$
                          maxLength: 63
                        prompt:
                          type: string
                          description: What to look for; a template.
                        maxRounds:
                          type: integer
                          description: How often it may judge before the task fails.
                          minimum: 1
                      required:
                      - agent
                      x-kubernetes-preserve-unknown-fields: true
                      description: Another agent judges the work until it passes.
                    approval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A person judges the work until it passes; `true` for the defaults.
                    deliver:
                      type: object
                      properties:
                        channel:
                          type: string
                          description: An OpenClaw channel.
                          minLength: 1
                        target:
                          type: string
                          description: Whom to send the answer to; a template.
                          minLength: 1
                      required:
                      - channel
                      - target
                      x-kubernetes-preserve-unknown-fields: true
                      description: Send the answer to a chat.
                    session:
                      type: string
                      description: Ask in the agent's session, or in a new one.
                      enum:
                      - shared
                      - isolated
                    action:
                      type: string
                      description: The skill or tool to use.
                      minLength: 1
                    args:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its arguments; templates.
                    instruction:
                      type: string
                      description: More to tell the agent; a template.
                    label:
                      type: string
                      description: A name for its record; a template.
                    model:
                      type: string
                      minLength: 1
                      description: Overrides the agent's `model`.
                    wait:
                      type: boolean
                      description: Wait for it to end.
                    mode:
                      type: string
                      description: With `session`, subagents of the same label share one session.
                      enum:
                      - run
                      - session
                    cleanup:
                      type: string
                      description: With `keep`, its session stays open until the Run's tasks end.
                      enum:
                      - auto
                      - keep
                    tracker:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list of handles, or of objects that hold one; else all outstanding.
                    maxWait:
                      x-kubernetes-preserve-unknown-fields: true
                      description: After this, unfinished ones count as failed.
                    maxFailures:
                      type: integer
                      description: How many may fail.
                      minimum: 0
                    extraFields:
                      type: array
                      description: Fields to copy from the tracker's objects.
                      items:
                        type: string
                    command:
                      type: string
                      minLength: 1
                      description: Source for `sh`.
                    python:
                      type: string
                      minLength: 1
                      description: Source for Python.
                    file:
                      type: string
                      minLength: 1
                      description: A script in the checkout.
                    cwd:
                      type: string
                      minLength: 1
                      description: Where to run, from the checkout's root.
                    workspace:
                      type: string
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                      description: Run in this agent's worktree.
                    commit:
                      type: string
                      minLength: 1
                      description: Keep its edits, with this commit message.
                    url:
                      type: string
                      description: The address; a template.
                      minLength: 1
                    method:
                      type: string
                      description: The method.
                      minLength: 1
                    headers:
                      type: object
                      description: Headers; templates.
                      x-kubernetes-preserve-unknown-fields: true
                    params:
                      type: object
                      description: Query parameters; templates.
                      x-kubernetes-preserve-unknown-fields: true
                    body:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Text, or a value to send as JSON; templates.
                    expectStatus:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The statuses that mean success, such as 404 or `2xx`.
                    if:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression.
                    then:
                      type: array
                      description: The tasks to run if it is true.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    else:
                      type: array
                      description: Those to run if not.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    foreach:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list, or a template that gives one.
                    times:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A number of rounds, or a template.
                    until:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression, tested after each round.
                    maxIterations:
                      type: integer
                      description: 'With `until`: fail after this many rounds.'
                      minimum: 1
                    as:
                      type: string
                      description: The item's name.
                      pattern: ^[^\W\d]\w*$
                      maxLength: 63
                    do:
                      type: array
                      description: The tasks of one round.
                      minItems: 1
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    parallelism:
                      type: integer
                      description: How many rounds run at once.
                      minimum: 1
                    var:
                      type: string
                      description: The variable's name.
                      pattern: ^[^\W\d]\w*$
                      maxLength: 63
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its new value; templates.
                    message:
                      type: string
                      description: The line; a template.
                    level:
                      type: string
                      description: Its level.
                      enum:
                      - debug
                      - info
                      - warning
                      - error
                    duration:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long to wait, or a template.
                    pollInterval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How often `until` is tested.
                    media:
                      type: string
                      minLength: 1
                      description: A file or address to attach.
                    channel:
                      type: string
                      minLength: 1
                      description: An OpenClaw channel.
                    target:
                      type: string
                      minLength: 1
                      description: 'With `channel`: whom to send it to.'
                    account:
                      type: string
                      minLength: 1
                      description: 'With `channel`: the account to send from.'
                    approvers:
                      type: array
                      description: The user names that may decide; else anyone.
                      items:
                        type: string
                        minLength: 1
                    onTimeout:
                      type: string
                      description: What silence means.
                      enum:
                      - reject
                      - approve
                  x-kubernetes-preserve-unknown-fields: true
                description: Tasks ordered by `dependsOn`.
              steps:
                type: array
                minItems: 1
                items:
                  type: object
                  required:
                  - type
                  properties:
                    env:
                      type: array
                      description: Environment variables.
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The variable's name.
                            pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          value:
                            type: string
                            description: Its value; a template.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a Secret. It is masked.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a ConfigMap.
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to read its value.
                        required:
                        - name
                        x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      type: array
                      description: Secrets and ConfigMaps to take variables from.
                      items:
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a Secret. They are masked.
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a ConfigMap.
                          prefix:
                            type: string
                            description: Put before each key.
                            pattern: ^[A-Za-z0-9_]*$
                        x-kubernetes-preserve-unknown-fields: true
                    type:
                      type: string
                      enum:
                      - agent
                      - llm
                      - skill
                      - subagent
                      - waitSubagents
                      - script
                      - code
                      - http
                      - condition
                      - loop
                      - set
                      - log
                      - wait
                      - message
                      - approval
                      description: What kind of task it is.
                    id:
                      type: string
                      description: Its name in templates and status. Optional in a sequence.
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                    name:
                      type: string
                      description: A title for people.
                    dependsOn:
                      type: array
                      description: The tasks that must end before it starts.
                      items:
                        type: string
                        pattern: ^[A-Za-z0-9_-]+$
                        maxLength: 63
                    when:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression; if false, the task is skipped.
                    timeout:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long an attempt may take.
                    retries:
                      type: integer
                      minimum: 0
                      description: Extra attempts after a failure.
                    retryDelay:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The pause before another attempt.
                    onError:
                      type: string
                      enum:
                      - stop
                      - continue
                      - pause
                      description: What follows its last failed attempt.
                    rerun:
                      type: boolean
                      description: Whether it runs again after feedback or a repair upstream. Else by its type.
                    agent:
                      type: string
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                      description: Who does it; else `defaults.agent`, or the only agent.
                    thinking:
                      type: string
                      enum:
                      - none
                      - minimal
                      - low
                      - medium
                      - high
                      description: Overrides the agent's `thinking`.
                    outputSchema:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A JSON Schema for its answer.
                    prompt:
                      type: string
                      description: What to do; a template.
                      minLength: 1
                    context:
                      type: string
                      description: Whose reports are added to the prompt.
                      enum:
                      - dependencies
                      - none
                      - all
                    check:
                      type: string
                      minLength: 1
                      description: A shell command. A failure goes back to the agent.
                    checkAttempts:
                      type: integer
                      description: How often `check` may run.
                      minimum: 1
                    review:
                      type: object
                      properties:
                        agent:
                          type: string
                          description: The agent that judges the work.
                          pattern: ^[A-Za-z0-9_-]+$
                          maxLength: 63
                        prompt:
                          type: string
                          description: What to look for; a template.
                        maxRounds:
                          type: integer
                          description: How often it may judge before the task fails.
                          minimum: 1
                      required:
                      - agent
                      x-kubernetes-preserve-unknown-fields: true
                      description: Another agent judges the work until it passes.
                    approval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A person judges the work until it passes; `true` for the defaults.
                    deliver:
                      type: object
                      properties:
                        channel:
                          type: string
                          description: An OpenClaw channel.
                          minLength: 1
                        target:
                          type: string
                          description: Whom to send the answer to; a template.
                          minLength: 1
                      required:
                      - channel
                      - target
                      x-kubernetes-preserve-unknown-fields: true
                      description: Send the answer to a chat.
                    session:
                      type: string
                      description: Ask in the agent's session, or in a new one.
                      enum:
                      - shared
                      - isolated
                    action:
                      type: string
                      description: The skill or tool to use.
                      minLength: 1
                    args:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its arguments; templates.
                    instruction:
                      type: string
                      description: More to tell the agent; a template.
                    label:
                      type: string
                      description: A name for its record; a template.
                    model:
                      type: string
                      minLength: 1
                      description: Overrides the agent's `model`.
                    wait:
                      type: boolean
                      description: Wait for it to end.
                    mode:
                      type: string
                      description: With `session`, subagents of the same label share one session.
                      enum:
                      - run
                      - session
                    cleanup:
                      type: string
                      description: With `keep`, its session stays open until the Run's tasks end.
                      enum:
                      - auto
                      - keep
                    tracker:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list of handles, or of objects that hold one; else all outstanding.
                    maxWait:
                      x-kubernetes-preserve-unknown-fields: true
                      description: After this, unfinished ones count as failed.
                    maxFailures:
                      type: integer
                      description: How many may fail.
                      minimum: 0
                    extraFields:
                      type: array
                      description: Fields to copy from the tracker's objects.
                      items:
                        type: string
                    command:
                      type: string
                      minLength: 1
                      description: Source for `sh`.
                    python:
                      type: string
                      minLength: 1
                      description: Source for Python.
                    file:
                      type: string
                      minLength: 1
                      description: A script in the checkout.
                    cwd:
                      type: string
                      minLength: 1
                      description: Where to run, from the checkout's root.
                    workspace:
                      type: string
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                      description: Run in this agent's worktree.
                    commit:
                      type: string
                      minLength: 1
                      description: Keep its edits, with this commit message.
                    url:
                      type: string
                      description: The address; a template.
                      minLength: 1
                    method:
                      type: string
                      description: The method.
                      minLength: 1
                    headers:
                      type: object
                      description: Headers; templates.
                      x-kubernetes-preserve-unknown-fields: true
                    params:
                      type: object
                      description: Query parameters; templates.
                      x-kubernetes-preserve-unknown-fields: true
                    body:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Text, or a value to send as JSON; templates.
                    expectStatus:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The statuses that mean success, such as 404 or `2xx`.
                    if:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression.
                    then:
                      type: array
                      description: The tasks to run if it is true.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    else:
                      type: array
                      description: Those to run if not.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    foreach:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list, or a template that gives one.
                    times:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A number of rounds, or a template.
                    until:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression, tested after each round.
                    maxIterations:
                      type: integer
                      description: 'With `until`: fail after this many rounds.'
                      minimum: 1
                    as:
                      type: string
                      description: The item's name.
                      pattern: ^[^\W\d]\w*$
                      maxLength: 63
                    do:
                      type: array
                      description: The tasks of one round.
                      minItems: 1
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    parallelism:
                      type: integer
                      description: How many rounds run at once.
                      minimum: 1
                    var:
                      type: string
                      description: The variable's name.
                      pattern: ^[^\W\d]\w*$
                      maxLength: 63
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its new value; templates.
                    message:
                      type: string
                      description: The line; a template.
                    level:
                      type: string
                      description: Its level.
                      enum:
                      - debug
                      - info
                      - warning
                      - error
                    duration:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long to wait, or a template.
                    pollInterval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How often `until` is tested.
                    media:
                      type: string
                      minLength: 1
                      description: A file or address to attach.
                    channel:
                      type: string
                      minLength: 1
                      description: An OpenClaw channel.
                    target:
                      type: string
                      minLength: 1
                      description: 'With `channel`: whom to send it to.'
                    account:
                      type: string
                      minLength: 1
                      description: 'With `channel`: the account to send from.'
                    approvers:
                      type: array
                      description: The user names that may decide; else anyone.
                      items:
                        type: string
                        minLength: 1
                    onTimeout:
                      type: string
                      description: What silence means.
                      enum:
                      - reject
                      - approve
                  x-kubernetes-preserve-unknown-fields: true
                description: Tasks, each after the one before.
              finally:
                type: array
                description: Steps that run last, whatever the outcome.
                items:
                  type: object
                  required:
                  - type
                  properties:
                    env:
                      type: array
                      description: Environment variables.
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The variable's name.
                            pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          value:
                            type: string
                            description: Its value; a template.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a Secret. It is masked.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The name of an object in the same namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    maxLength: 253
                                  optional:
                                    type: boolean
                                    description: Go on without it if it is missing.
                                  key:
                                    type: string
                                    description: The key to read.
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    maxLength: 253
                                required:
                                - name
                                - key
                                x-kubernetes-preserve-unknown-fields: true
                                description: A key of a ConfigMap.
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to read its value.
                        required:
                        - name
                        x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      type: array
                      description: Secrets and ConfigMaps to take variables from.
                      items:
                        type: object
                        properties:
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a Secret. They are masked.
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of an object in the same namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                maxLength: 253
                              optional:
                                type: boolean
                                description: Go on without it if it is missing.
                            required:
                            - name
                            x-kubernetes-preserve-unknown-fields: true
                            description: Every key of a ConfigMap.
                          prefix:
                            type: string
                            description: Put before each key.
                            pattern: ^[A-Za-z0-9_]*$
                        x-kubernetes-preserve-unknown-fields: true
                    type:
                      type: string
                      enum:
                      - agent
                      - llm
                      - skill
                      - subagent
                      - waitSubagents
                      - script
                      - code
                      - http
                      - condition
                      - loop
                      - set
                      - log
                      - wait
                      - message
                      - approval
                      description: What kind of task it is.
                    id:
                      type: string
                      description: Its name in templates and status. Optional in a sequence.
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                    name:
                      type: string
                      description: A title for people.
                    dependsOn:
                      type: array
                      description: The tasks that must end before it starts.
                      items:
                        type: string
                        pattern: ^[A-Za-z0-9_-]+$
                        maxLength: 63
                    when:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression; if false, the task is skipped.
                    timeout:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long an attempt may take.
                    retries:
                      type: integer
                      minimum: 0
                      description: Extra attempts after a failure.
                    retryDelay:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The pause before another attempt.
                    onError:
                      type: string
                      enum:
                      - stop
                      - continue
                      - pause
                      description: What follows its last failed attempt.
                    rerun:
                      type: boolean
                      description: Whether it runs again after feedback or a repair upstream. Else by its type.
                    agent:
                      type: string
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                      description: Who does it; else `defaults.agent`, or the only agent.
                    thinking:
                      type: string
                      enum:
                      - none
                      - minimal
                      - low
                      - medium
                      - high
                      description: Overrides the agent's `thinking`.
                    outputSchema:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A JSON Schema for its answer.
                    prompt:
                      type: string
                      description: What to do; a template.
                      minLength: 1
                    context:
                      type: string
                      description: Whose reports are added to the prompt.
                      enum:
                      - dependencies
                      - none
                      - all
                    check:
                      type: string
                      minLength: 1
                      description: A shell command. A failure goes back to the agent.
                    checkAttempts:
                      type: integer
                      description: How often `check` may run.
                      minimum: 1
                    review:
                      type: object
                      properties:
                        agent:
                          type: string
                          description: The agent that judges the work.
                          pattern: ^[A-Za-z0-9_-]+$
                          maxLength: 63
                        prompt:
                          type: string
                          description: What to look for; a template.
                        maxRounds:
                          type: integer
                          description: How often it may judge before the task fails.
                          minimum: 1
                      required:
                      - agent
                      x-kubernetes-preserve-unknown-fields: true
                      description: Another agent judges the work until it passes.
                    approval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A person judges the work until it passes; `true` for the defaults.
                    deliver:
                      type: object
                      properties:
                        channel:
                          type: string
                          description: An OpenClaw channel.
                          minLength: 1
                        target:
                          type: string
                          description: Whom to send the answer to; a template.
                          minLength: 1
                      required:
                      - channel
                      - target
                      x-kubernetes-preserve-unknown-fields: true
                      description: Send the answer to a chat.
                    session:
                      type: string
                      description: Ask in the agent's session, or in a new one.
                      enum:
                      - shared
                      - isolated
                    action:
                      type: string
                      description: The skill or tool to use.
                      minLength: 1
                    args:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its arguments; templates.
                    instruction:
                      type: string
                      description: More to tell the agent; a template.
                    label:
                      type: string
                      description: A name for its record; a template.
                    model:
                      type: string
                      minLength: 1
                      description: Overrides the agent's `model`.
                    wait:
                      type: boolean
                      description: Wait for it to end.
                    mode:
                      type: string
                      description: With `session`, subagents of the same label share one session.
                      enum:
                      - run
                      - session
                    cleanup:
                      type: string
                      description: With `keep`, its session stays open until the Run's tasks end.
                      enum:
                      - auto
                      - keep
                    tracker:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list of handles, or of objects that hold one; else all outstanding.
                    maxWait:
                      x-kubernetes-preserve-unknown-fields: true
                      description: After this, unfinished ones count as failed.
                    maxFailures:
                      type: integer
                      description: How many may fail.
                      minimum: 0
                    extraFields:
                      type: array
                      description: Fields to copy from the tracker's objects.
                      items:
                        type: string
                    command:
                      type: string
                      minLength: 1
                      description: Source for `sh`.
                    python:
                      type: string
                      minLength: 1
                      description: Source for Python.
                    file:
                      type: string
                      minLength: 1
                      description: A script in the checkout.
                    cwd:
                      type: string
                      minLength: 1
                      description: Where to run, from the checkout's root.
                    workspace:
                      type: string
                      pattern: ^[A-Za-z0-9_-]+$
                      maxLength: 63
                      description: Run in this agent's worktree.
                    commit:
                      type: string
                      minLength: 1
                      description: Keep its edits, with this commit message.
                    url:
                      type: string
                      description: The address; a template.
                      minLength: 1
                    method:
                      type: string
                      description: The method.
                      minLength: 1
                    headers:
                      type: object
                      description: Headers; templates.
                      x-kubernetes-preserve-unknown-fields: true
                    params:
                      type: object
                      description: Query parameters; templates.
                      x-kubernetes-preserve-unknown-fields: true
                    body:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Text, or a value to send as JSON; templates.
                    expectStatus:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The statuses that mean success, such as 404 or `2xx`.
                    if:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression.
                    then:
                      type: array
                      description: The tasks to run if it is true.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    else:
                      type: array
                      description: Those to run if not.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    foreach:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list, or a template that gives one.
                    times:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A number of rounds, or a template.
                    until:
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression, tested after each round.
                    maxIterations:
                      type: integer
                      description: 'With `until`: fail after this many rounds.'
                      minimum: 1
                    as:
                      type: string
                      description: The item's name.
                      pattern: ^[^\W\d]\w*$
                      maxLength: 63
                    do:
                      type: array
                      description: The tasks of one round.
                      minItems: 1
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    parallelism:
                      type: integer
                      description: How many rounds run at once.
                      minimum: 1
                    var:
                      type: string
                      description: The variable's name.
                      pattern: ^[^\W\d]\w*$
                      maxLength: 63
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its new value; templates.
                    message:
                      type: string
                      description: The line; a template.
                    level:
                      type: string
                      description: Its level.
                      enum:
                      - debug
                      - info
                      - warning
                      - error
                    duration:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long to wait, or a template.
                    pollInterval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How often `until` is tested.
                    media:
                      type: string
                      minLength: 1
                      description: A file or address to attach.
                    channel:
                      type: string
                      minLength: 1
                      description: An OpenClaw channel.
                    target:
                      type: string
                      minLength: 1
                      description: 'With `channel`: whom to send it to.'
                    account:
                      type: string
                      minLength: 1
                      description: 'With `channel`: the account to send from.'
                    approvers:
                      type: array
                      description: The user names that may decide; else anyone.
                      items:
                        type: string
                        minLength: 1
                    onTimeout:
                      type: string
                      description: What silence means.
                      enum:
                      - reject
                      - approve
                  x-kubernetes-preserve-unknown-fields: true
              outputs:
                type: object
                description: What a Run reports in `status.outputs`; templates.
                x-kubernetes-preserve-unknown-fields: true
              notify:
                type: array
                description: Whom to tell of a Run's phases.
                items:
                  type: object
                  properties:
                    phases:
                      type: array
                      description: The phases to tell of.
                      items:
                        type: string
                        enum:
                        - Running
                        - Waiting
                        - Suspended
                        - Succeeded
                        - Failed
                        - Cancelled
                    url:
                      type: string
                      description: An Apprise URL; a template.
                      minLength: 1
                    message:
                      type: string
                      description: The text; a template. Else the Run's phase and message.
                  required:
                  - url
                  x-kubernetes-preserve-unknown-fields: true
              feedback:
                type: object
                properties:
                  window:
                    x-kubernetes-preserve-unknown-fields: true
                    description: How long to wait for a `feedback` Decision after delivery.
                required:
                - window
                x-kubernetes-preserve-unknown-fields: true
                description: Wait for feedback after delivery.
              concurrency:
                type: object
                properties:
                  limit:
                    type: integer
                    description: How many Runs of this Flow may be under way.
                    minimum: 1
                  policy:
                    type: string
                    description: What one more does.
                    enum:
                    - Queue
                    - Forbid
                    - Replace
                x-kubernetes-preserve-unknown-fields: true
                description: Limits Runs at the same time.
              triggers:
                type: array
                description: What starts Runs by itself.
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Its name.
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      maxLength: 30
                    schedule:
                      type: string
                      minLength: 1
                      description: A cron expression.
                    timeZone:
                      type: string
                      description: The schedule's IANA time zone.
                      minLength: 1
                    onChange:
                      type: boolean
                      description: Start one Run per change of the Flow's spec.
                    inputs:
                      type: object
                      description: The inputs of its Runs.
                      x-kubernetes-preserve-unknown-fields: true
                    historyLimit:
                      type: integer
                      description: How many of its finished Runs to keep.
                      minimum: 0
                    maxUnfinished:
                      type: integer
                      description: A schedule starts no Run while this many of its Runs have not finished.
                      minimum: 1
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: has(self.tasks) != has(self.steps)
              message: needs exactly one of tasks, steps
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                    observedGeneration:
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              triggers:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    schedule:
                      type: string
                      description: With its time zone.
                    lastTick:
                      type: string
                      description: Ticks up to this time are dealt with.
                    nextTick:
                      type: string
                    generation:
                      type: integer
                      description: Of the spec that `onChange` last fired for.
                    lastRun:
                      type: string
                  required:
                  - name
            default:
              observedGeneration: -1
