# Teaches Argo CD the health of Clawflow's resources, and adds their buttons.
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/argocd-cm.yaml
#
# Argo CD runs these scripts without Lua's string library, and `os` is there only through `require`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.clawflow.dev_Run: |
    local status = obj.status or {}
    local message = status.message or "Waiting for the Clawflow operator"
    local ended = {Succeeded = "Healthy", Failed = "Degraded", Cancelled = "Degraded"}
    local paused = {Waiting = "Suspended", Suspended = "Suspended"}
    local current = status.observedGeneration == obj.metadata.generation
    local phase = status.phase or "Pending"
    return {status = ended[phase] or (current and paused[phase]) or "Progressing", message = message}

  resource.customizations.health.clawflow.dev_Flow: &condition |
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" or condition.type == "Accepted" then
          local health = {True = "Healthy", False = "Degraded"}
          return {status = health[condition.status] or "Progressing", message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "Waiting for the Clawflow operator"}

  resource.customizations.health.clawflow.dev_Agent: *condition

  resource.customizations.health.clawflow.dev_Decision: *condition

  resource.customizations.actions.clawflow.dev_Flow: |
    discovery.lua: |
      -- A button cannot ask for inputs.
      local needsInput = false
      for _, input in pairs(obj.spec.inputs or {}) do
        if input.default == nil then needsInput = true end
      end
      return {run = {displayName = "Run this Flow", iconClass = "fa fa-fw fa-play", disabled = needsInput}}
    definitions:
      - name: run
        action.lua: |
          -- The Run gets no owner and none of the Flow's labels, so that nothing prunes it.
          local os = require("os")
          local flow = obj.metadata
          local prefix = #flow.name <= 50 and flow.name or "run"
          return {{operation = "create", resource = {
            apiVersion = obj.apiVersion, kind = "Run",
            metadata = {name = prefix .. "-" .. os.date("!%y%m%d%H%M%S"), namespace = flow.namespace},
            spec = {flowRef = {name = flow.name}},
          }}}

  resource.customizations.actions.clawflow.dev_Run: |
    discovery.lua: |
      local status = obj.status or {}
      local over = obj.spec.cancel == true or status.finishedAt ~= nil
      local suspended = obj.spec.suspend == true
      local actions = {
        cancel = {disabled = over},
        suspend = {disabled = over or suspended},
        resume = {disabled = over or not suspended},
      }
      -- A button cannot ask which task is meant, nor prove that its user is among the `approvers`.
      for _, name in ipairs({"approve", "reject", "merge", "dismiss"}) do
        local waits, open = 0, false
        for _, wait in ipairs(status.waits or {}) do
          for _, action in ipairs(wait.actions) do
            if action == name then waits, open = waits + 1, #(wait.approvers or {}) == 0 end
          end
        end
        actions[name] = {disabled = over or waits ~= 1 or not open}
      end
      return actions
    definitions:
      - name: cancel
        action.lua: |
          obj.spec.cancel = true
          return obj
      - name: suspend
        action.lua: |
          obj.spec.suspend = true
          return obj
      - name: resume
        action.lua: |
          obj.spec.suspend = false
          return obj
      - name: approve
        action.lua: |
          local task
          for _, wait in ipairs(obj.status.waits) do
            for _, action in ipairs(wait.actions) do
              if action == "approve" then task = task or wait.task end
            end
          end
          local os = require("os")
          local run = obj.metadata
          return {{operation = "create", resource = {
            apiVersion = obj.apiVersion, kind = "Decision",
            metadata = {name = run.name .. "-approve-" .. os.date("!%y%m%d%H%M%S"), namespace = run.namespace},
            spec = {action = "approve", run = run.name, runUID = run.uid, task = task},
          }}}
      - name: reject
        action.lua: |
          local task
          for _, wait in ipairs(obj.status.waits) do
            for _, action in ipairs(wait.actions) do
              if action == "reject" then task = task or wait.task end
            end
          end
          local os = require("os")
          local run = obj.metadata
          return {{operation = "create", resource = {
            apiVersion = obj.apiVersion, kind = "Decision",
            metadata = {name = run.name .. "-reject-" .. os.date("!%y%m%d%H%M%S"), namespace = run.namespace},
            spec = {action = "reject", run = run.name, runUID = run.uid, task = task},
          }}}
      - name: merge
        action.lua: |
          local os = require("os")
          local run = obj.metadata
          return {{operation = "create", resource = {
            apiVersion = obj.apiVersion, kind = "Decision",
            metadata = {name = run.name .. "-merge-" .. os.date("!%y%m%d%H%M%S"), namespace = run.namespace},
            spec = {action = "merge", run = run.name, runUID = run.uid, commit = obj.status.delivery.commit},
          }}}
      - name: dismiss
        action.lua: |
          local os = require("os")
          local run = obj.metadata
          return {{operation = "create", resource = {
            apiVersion = obj.apiVersion, kind = "Decision",
            metadata = {name = run.name .. "-dismiss-" .. os.date("!%y%m%d%H%M%S"), namespace = run.namespace},
            spec = {action = "dismiss", run = run.name, runUID = run.uid, commit = obj.status.delivery.commit},
          }}}
