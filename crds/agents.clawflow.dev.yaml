# Generated from the models in operator/clawflow/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.clawflow.dev
spec:
  group: clawflow.dev
  scope: Namespaced
  names:
    kind: Agent
    plural: agents
    singular: agent
    shortNames:
    - cagent
    categories:
    - clawflow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Kind
      jsonPath: .spec.kind
      type: string
    - name: Model
      jsonPath: .spec.model
      type: string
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
        description: A reusable agent, which a Flow names with `agentRef`.
        required:
        - spec
        properties:
          spec:
            type: object
            description: A reusable agent, which a Flow names with `agentRef`.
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
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: has(self.kind)
              message: needs a kind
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
            default:
              observedGeneration: -1
