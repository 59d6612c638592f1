import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import { policy } from "@shop/policy";

const client = new Anthropic();
const settings = { model: "claude-haiku-5-5", max_tokens: 100 };
const { ticket } = await json(process.stdin);

const topic = await client.messages.create({ ...settings, messages: [{ role: "user", content: ticket }] });
const content = `${topic.content[0].text}: ${policy}`;
console.log(await client.messages.stream({ ...settings, messages: [{ role: "user", content }] }).finalText());
