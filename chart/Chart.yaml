apiVersion: v2
name: tagent
description: Real terminals for AI agents, with a pod for each session
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
