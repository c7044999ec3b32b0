# Copy this to ~/.mrx/mrx.config.yaml, or into a project, and run `rolemux check`.

default_mode: think_then_answer # or planner_executor, or manual
session_memory: true # off unless set, as in mrx
session_db_path: ~/.mrx/sessions.db

models:
  reasoner:
    provider: ollama
    model: qwen3:14b
    temperature: 0.6
    maxTokens: 8192
  executor:
    provider: lmstudio
    model: qwen/qwen3-coder-30b
    baseUrl: http://localhost:1234/v1
    apiKey: lm-studio # a hosted API takes its key from the environment if this is left out
  tool_caller: # the executor, if left out
    provider: ollama
    model: qwen3:8b

tools:
  shell: false
  file_system: true
  web_fetch: true

display:
  show_reasoning: false
  stream: true
