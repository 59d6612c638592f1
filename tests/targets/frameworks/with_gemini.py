import shop
from google import genai

client = genai.Client()
config = {"system_instruction": shop.INSTRUCTIONS, "tools": [shop.verify, shop.refund]}


def answer(variables):
    chat = client.chats.create(model="gemini-2.5-flash", config=config)
    return "".join(piece.text or "" for piece in chat.send_message_stream(variables["ticket"]))
