import shop
from pydantic_ai import Agent

agent = Agent(f"openai:{shop.MODEL}", instructions=shop.INSTRUCTIONS, tools=[shop.verify, shop.refund])


def answer(variables):
    return agent.run_sync(variables["ticket"]).output
