import shop
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

agent = create_agent(ChatOpenAI(model=shop.MODEL), [shop.verify, shop.refund], system_prompt=shop.INSTRUCTIONS)


def answer(variables):
    return agent.invoke({"messages": [("user", variables["ticket"])]})["messages"][-1].text
