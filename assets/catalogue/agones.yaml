agones:
  repo: https://agones.dev/chart/stable
  chart: agones
  namespace: agones-system
  tested: [1.60.0, 1.59.0]
  kubernetes:
    "1.60": ["1.34", "1.36"]
