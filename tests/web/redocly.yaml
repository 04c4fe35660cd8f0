extends: [recommended-strict]
rules:
  info-license: "off" # the project names no licence
