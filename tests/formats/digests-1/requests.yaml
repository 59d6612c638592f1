models:
  - claude-haiku-5-5
  - gpt-6-luna
  - ollama/m
  - own/m
  - azure/main
  - bedrock/claude-haiku-5-5
  - vertex/claude-haiku-5-5
system: Be brief.
params: {top_p: 0.5}
messages:
  - {user: "Where is this? 日本語", images: [dot.png]}
  - {assistant: Let me look., tool_calls: [{name: weather, arguments: {city: Bergen}}]}
  - {tool: rain}
  - {user: "And in {{ city }}?"}
tools:
  - {name: weather, description: The weather now., parameters: &city {type: object, properties: {city: {type: string}}}}
  - {name: forecast, parameters: *city, strict: true}
tool_choice: auto
output_schema: *city
tests:
  - {name: everything, vars: {city: Oslo}, assert: [{llm_judge: Is it brief}]}
