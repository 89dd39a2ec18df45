# Keeps the namespace `agents` in step with a Git repository laid out like ./flows.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: flows
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/automation.git
    targetRevision: main
    path: flows
  destination:
    server: https://kubernetes.default.svc
    namespace: agents
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, PrunePropagationPolicy=background]
    managedNamespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: restricted}
