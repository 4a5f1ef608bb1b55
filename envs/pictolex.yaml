channels: [conda-forge, nodefaults]
dependencies: [python]
