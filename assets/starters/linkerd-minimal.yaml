# Linkerd, with certificates that meshup makes
apiVersion: meshup/v1
linkerd:
  version: 2026.6.3
