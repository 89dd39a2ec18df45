{{- $name := include "clawflow.name" . }}
{{- $kind := ternary "ClusterRole" "Role" (empty .Values.watchNamespace) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "clawflow.metadata" . }}
---
# In its own namespace: the Lease, and the key from which each Run's tokens are made.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "clawflow.metadata" . }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [clawflow-operator], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [clawflow-operator-key], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "clawflow.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
# Where Runs are. It reads no Secret or ConfigMap there: the kubelet mounts them.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}-runs
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  - {apiGroups: [clawflow.dev], resources: [flows, agents], verbs: [get, list, watch]}
  - {apiGroups: [clawflow.dev], resources: [decisions], verbs: [get, list, watch, delete]}
  - {apiGroups: [clawflow.dev], resources: [runs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [clawflow.dev], resources: [flows/status, agents/status, runs/status, decisions/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, patch]}
  {{- if .Values.networkPolicy.enabled }}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-runs
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-runs}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
