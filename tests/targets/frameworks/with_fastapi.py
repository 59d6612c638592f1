import with_langchain
from fastapi import FastAPI

api = FastAPI()


@api.post("/chat")
def chat(variables: dict):
    return {"reply": with_langchain.answer(variables)}
