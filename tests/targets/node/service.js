import { createServer } from "node:http";
import OpenAI from "openai";
import { policy } from "@shop/policy";

const client = new OpenAI();

createServer((request, response) => {
  let body = "";
  request.on("data", (piece) => (body += piece));
  request.on("end", async () => {
    const first = await client.responses.create({ model: "gpt-6-luna", input: JSON.parse(body).ticket });
    const second = await client.responses.create({ model: "gpt-6-luna", input: `${first.output_text}! ${policy}` });
    response.end(JSON.stringify({ reply: second.output_text }));
  });
}).listen(process.env.PORT);
