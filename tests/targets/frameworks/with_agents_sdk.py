import shop
from agents import Agent, Runner, function_tool

tools = [function_tool(shop.verify), function_tool(shop.refund)]
agent = Agent(name="Refunds", model=shop.MODEL, instructions=shop.INSTRUCTIONS, tools=tools)


async def answer(variables):
    return (await Runner.run(agent, variables["ticket"], auto_previous_response_id=True)).final_output
