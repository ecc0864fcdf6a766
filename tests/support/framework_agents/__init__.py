"""One refund agent in each of three frameworks. None of them knows of harness-gym.

Each has `answer(prompt, shop, base_url, api_key, model)`. `shop` holds `orders` and `refunds`.
"""

import os

os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
}
