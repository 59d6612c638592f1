import { json } from "node:stream/consumers";
import { policy } from "@shop/policy";
import OpenAI from "openai";

const client = new OpenAI();
const model = "gpt-6-luna";
const { ticket } = await json(process.stdin);

const topic = await client.chat.completions.stream({ model, messages: [{ role: "user", content: ticket }] }).finalContent();
const reply = client.responses.stream({ model, input: `${topic}: ${policy}` });
reply.on("response.output_text.delta", (event) => process.stdout.write(event.delta));
await reply.finalResponse();
