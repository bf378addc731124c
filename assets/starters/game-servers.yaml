# Agones game servers, with Prometheus and Grafana
apiVersion: meshup/v1
addons:
  prometheus: {}
  agones:
    gameServerNamespaces: [games]
    # Open this range in the nodes' firewall.
    minPort: 7000
    maxPort: 8000
