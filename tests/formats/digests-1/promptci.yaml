providers:
  own: {base_url: "http://127.0.0.1:9/v1", headers: {x-team: prompts}}
  azure: {base_url: "http://127.0.0.1:9", api_version: 2026-01-01, deployments: {main: gpt-6-luna}}
  bedrock: {region: us-east-1}
  vertex: {region: global, project: shop}
