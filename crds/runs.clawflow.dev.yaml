# Generated from the models in operator/clawflow/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runs.clawflow.dev
spec:
  group: clawflow.dev
  scope: Namespaced
  names:
    kind: Run
    plural: runs
    singular: run
    shortNames:
    - crun
    categories:
    - clawflow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Flow
      jsonPath: .status.flow
      type: string
    - name: Phase
      jsonPath: .status.phase
      type: string
    - name: Progress
      jsonPath: .status.progress
      type: string
    - name: Cost
      jsonPath: .status.usage.costUSD
      type: number
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.message
      type: string
    schema:
      openAPIV3Schema:
        type: object
        description: One execution of a Flow.
        required:
        - spec
        properties:
          spec:
            type: object
            description: One execution of a Flow.
            properties:
              flowRef:
                type: object
                properties:
                  name:
                    type: string
                    description: The name of an object in the same namespace.
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    maxLength: 253
                  revision:
                    type: string
                    minLength: 1
                    description: Wait until the Flow has this `revision`.
                required:
                - name
                x-kubernetes-preserve-unknown-fields: true
                description: The Flow to run.
              flow:
                type: object
                description: A Flow's spec, inline.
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
                    description: A shell command that the result must pass. Else the last `check` on each line of
                      work.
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
                        id:
                          type: string
                          description: Its name in templates and status. Optional in a sequence.
                          pattern: ^[A-Za-z0-9_-]+$
                          maxLength: 63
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
                        id:
                          type: string
                          description: Its name in templates and status. Optional in a sequence.
                          pattern: ^[A-Za-z0-9_-]+$
                          maxLength: 63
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
                        id:
                          type: string
                          description: Its name in templates and status. Optional in a sequence.
                          pattern: ^[A-Za-z0-9_-]+$
                          maxLength: 63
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
              inputs:
                type: object
                description: Values for the Flow's inputs.
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                type: boolean
                description: Start no more tasks until this is unset.
              cancel:
                type: boolean
                description: Stop the Run. This cannot be undone.
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: has(self.flowRef) != has(self.flow)
              message: needs exactly one of flowRef, flow
            - rule: has(self.flowRef) == has(oldSelf.flowRef) && (!has(self.flowRef) || self.flowRef == oldSelf.flowRef)
              message: 'flowRef is immutable: a Run happens once. Apply it under a new name'
            - rule: has(self.flow) == has(oldSelf.flow) && (!has(self.flow) || self.flow == oldSelf.flow)
              message: 'flow is immutable: a Run happens once. Apply it under a new name'
            - rule: has(self.inputs) == has(oldSelf.inputs) && (!has(self.inputs) || self.inputs == oldSelf.inputs)
              message: 'inputs is immutable: a Run happens once. Apply it under a new name'
            - rule: '!(has(oldSelf.cancel) && oldSelf.cancel) || (has(self.cancel) && self.cancel)'
              message: cancel cannot be undone. Apply the Run under a new name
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
              phase:
                type: string
                enum:
                - Pending
                - Running
                - Waiting
                - Suspended
                - Succeeded
                - Failed
                - Cancelled
              reason:
                type: string
              message:
                type: string
              progress:
                type: string
              startedAt:
                type: string
              finishedAt:
                type: string
              usage:
                type: object
                description: What turns cost. A figure that no CLI reported is absent, never zero.
                properties:
                  inputTokens:
                    type: integer
                  outputTokens:
                    type: integer
                  costUSD:
                    type: number
                  partial:
                    type: boolean
                    description: Some turns did not report a figure that others did.
              tasks:
                type: array
                items:
                  type: object
                  properties:
                    id:
                      type: string
                      description: Its path, such as `each[3].classify`.
                    phase:
                      type: string
                      enum:
                      - Pending
                      - Running
                      - Waiting
                      - Succeeded
                      - Failed
                      - Skipped
                      - Cancelled
                    attempts:
                      type: integer
                    agent:
                      type: string
                    startedAt:
                      type: string
                    finishedAt:
                      type: string
                    commit:
                      type: string
                    output:
                      type: string
                      description: A preview.
                    usage:
                      type: object
                      description: What turns cost. A figure that no CLI reported is absent, never zero.
                      properties:
                        inputTokens:
                          type: integer
                        outputTokens:
                          type: integer
                        costUSD:
                          type: number
                        partial:
                          type: boolean
                          description: Some turns did not report a figure that others did.
                    branch:
                      type: string
                      enum:
                      - then
                      - else
                      description: 'Of a condition: which it chose.'
                    iterations:
                      type: object
                      properties:
                        total:
                          type: integer
                        succeeded:
                          type: integer
                        failed:
                          type: integer
                        running:
                          type: integer
                      required:
                      - succeeded
                      - failed
                      - running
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
                  required:
                  - id
                  - phase
              waits:
                type: array
                items:
                  type: object
                  description: Something that a Decision can answer. A failed Run has one too, for `retry`.
                  properties:
                    id:
                      type: string
                      description: Unique within the Run; never used again.
                    actions:
                      type: array
                      items:
                        type: string
                        enum:
                        - approve
                        - reject
                        - retry
                        - skip
                        - merge
                        - dismiss
                        - feedback
                    since:
                      type: string
                    task:
                      type: string
                    tasks:
                      type: array
                      description: 'Of a failed Run: the failed tasks.'
                      items:
                        type: string
                    message:
                      type: string
                    approvers:
                      type: array
                      items:
                        type: string
                    skipApprovers:
                      type: object
                      description: 'For each task that is or holds a gate with `approvers`: who may `skip` it.'
                      additionalProperties:
                        type: array
                        items:
                          type: string
                    agents:
                      type: array
                      description: The agents that `feedback` can name.
                      items:
                        type: string
                    deadline:
                      type: string
                    commit:
                      type: string
                  required:
                  - id
                  - actions
                  - since
              wakeAt:
                type: string
                description: When its next timer is due.
              delivery:
                type: object
                properties:
                  state:
                    type: string
                    enum:
                    - Pushed
                    - NoChanges
                    - AwaitingReview
                    - Publishing
                    - Checking
                    - Merged
                    - PullRequestOpen
                    - Dismissed
                    - Failed
                  branch:
                    type: string
                  commit:
                    type: string
                  base:
                    type: string
                    description: The newest commit of the target that it builds on.
                  target:
                    type: string
                    description: The branch that the result is for.
                  check:
                    type: string
                    enum:
                    - Passed
                    - Failed
                    - None
                    description: 'How the result fared in its check. `None`: the Flow gives it no check.'
                  diffStat:
                    type: string
                  agents:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        commits:
                          type: array
                          description: The tips of this agent's work within the result.
                          items:
                            type: string
                        needs:
                          type: array
                          description: The other agents whose work it builds on.
                          items:
                            type: string
                      required:
                      - name
                      - commits
                  scripts:
                    type: array
                    items:
                      type: object
                      properties:
                        commits:
                          type: array
                          description: The tips of the scripts' commits that build on the same agents' work.
                          items:
                            type: string
                        needs:
                          type: array
                          description: Those agents.
                          items:
                            type: string
                      required:
                      - commits
                  request:
                    type: object
                    description: The runner asks for its result to be merged or proposed. The operator decides whether
                      it may be.
                    properties:
                      id:
                        type: string
                      decision:
                        type: string
                        description: The UID of the `merge` Decision, if there was one.
                      title:
                        type: string
                      body:
                        type: string
                      passed:
                        type: array
                        items:
                          type: string
                        description: The trees that have passed the result's check. Absent if it has no check.
                    required:
                    - id
                  mergedCommit:
                    type: string
                  pullRequest:
                    type: object
                    properties:
                      url:
                        type: string
                      number:
                        type: integer
                    required:
                    - url
                    - number
                required:
                - state
              decisions:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    action:
                      type: string
                      enum:
                      - approve
                      - reject
                      - retry
                      - skip
                      - merge
                      - dismiss
                      - feedback
                    at:
                      type: string
                    by:
                      type: string
                    task:
                      type: string
                    comment:
                      type: string
                  required:
                  - name
                  - action
                  - at
              outputs:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              result:
                type: string
                description: The leader's last answer.
              flow:
                type: string
                description: The Flow's name, or `(inline)`.
              flowRevision:
                type: string
                description: The ControllerRevision with the pinned Flow.
              pool:
                type: string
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
              replacedBy:
                type: string
                description: 'The Run that cancels it by `policy: Replace`.'
              runner:
                type: object
                description: Set for as long as the Run has a volume.
                properties:
                  pod:
                    type: string
                  node:
                    type: string
                  directory:
                    type: string
                    description: A local runner's folder.
                  state:
                    type: string
                    enum:
                    - Active
                    - Released
                    description: 'Released: the runner is gone and its volume is kept.'
                  since:
                    type: string
                    description: When it was last woken or given an order.
                  generation:
                    type: integer
                    description: Of the spec that it last acted on.
                  transitions:
                    type: integer
                    description: How many of them have become Events.
                  unpushed:
                    type: boolean
                    description: The volume may hold work that is not on the remote.
            default:
              observedGeneration: -1
