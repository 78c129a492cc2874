// One person on matrix-js-sdk, Element Web's engine. It reads calls and writes events, as lines of JSON.
// It trusts only cross-signed devices: any other can neither read it nor be read.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [tools, baseUrl, name, password] = process.argv.slice(2);
const write = (line) => process.stdout.write(JSON.stringify(line) + "\n");
for (const level of ["log", "info", "debug", "trace", "warn"]) console[level] = () => {};

const require = createRequire(`${tools}/`);
const sdk = require("matrix-js-sdk");
const { OnlySignedDevicesIsolationMode } = require("matrix-js-sdk/lib/crypto-api/index.js");

const identifier = { type: "m.id.user", user: name };
const login = await sdk.createClient({ baseUrl }).loginRequest({ type: "m.login.password", identifier, password });
const client = sdk.createClient({
  baseUrl,
  userId: login.user_id,
  deviceId: login.device_id,
  accessToken: login.access_token,
});
await client.initRustCrypto({ useIndexedDB: false });
const crypto = client.getCrypto();
await crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (request) => request(null) });
crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());

async function report(event) {
  if (!event.getRoomId() || event.isDecryptionFailure() || event.getType() === "m.room.encrypted") return;
  const shield = event.isEncrypted() ? (await crypto.getEncryptionInfoForEvent(event))?.shieldColour : null;
  write({
    id: event.getId(),
    room: event.getRoomId(),
    sender: event.getSender(),
    type: event.getType(),
    content: event.getOriginalContent(),
    relation: event.getWireContent()["m.relates_to"] ?? {},
    encrypted: event.isEncrypted(),
    shield,
  });
}

client.on(sdk.ClientEvent.Event, async (event) => {
  event.on(sdk.MatrixEventEvent.Decrypted, () => report(event));
  await client.decryptEventIfNeeded(event);
  await report(event);
});
await client.startClient({ initialSyncLimit: 1000 });
await new Promise((resolve) => client.once(sdk.ClientEvent.Sync, resolve));

const until = async (check) => {
  while (!(await check())) await new Promise((resolve) => setTimeout(resolve, 20));
};
const aes = (key) => globalThis.crypto.subtle.importKey("jwk", key, "AES-CTR", true, ["encrypt", "decrypt"]);
const counter = (iv) => ({ name: "AES-CTR", counter: iv, length: 64 });
const unpadded = (bytes) => Buffer.from(bytes).toString("base64").replace(/=+$/, "");
const sha256 = async (bytes) => unpadded(await globalThis.crypto.subtle.digest("SHA-256", bytes));
const random = (length) => Buffer.from(globalThis.crypto.getRandomValues(new Uint8Array(length)));

const calls = {
  async create(invite, direct, name) {
    const encryption = { type: "m.room.encryption", state_key: "", content: { algorithm: "m.megolm.v1.aes-sha2" } };
    const options = { invite, name, is_direct: direct, preset: "private_chat", initial_state: [encryption] };
    const { room_id } = await client.createRoom(options);
    await until(() => crypto.isEncryptionEnabledInRoom(room_id));
    await until(() => invite.every((user) => client.getRoom(room_id)?.getMember(user)));
    return room_id;
  },
  send: async (room, type, content) => (await client.sendEvent(room, type, content)).event_id,
  rotateKey: (room) => crypto.forceDiscardSession(room),
  rename: (room, name) => client.setRoomName(room, name),
  invite: (room, user) => client.invite(room, user),
  async join(room) {
    await client.joinRoom(room);
    await until(() => crypto.isEncryptionEnabledInRoom(room));
  },
  async invitation() {
    const invited = () => client.getRooms().find((room) => room.getMyMembership() === "invite");
    await until(invited);
    return invited().roomId;
  },
  membership: (room, user) => client.getRoom(room).getMember(user)?.membership ?? null,
  // The room's key is held back, as by a slow server, until `releaseKeys`.
  async sendWithoutKey(room, content) {
    await crypto.forceDiscardSession(room);
    const request = client.http.authedRequest;
    client.http.authedRequest = function (...args) {
      if (!args[1].includes("/sendToDevice/")) return request.apply(this, args);
      held.push(args);
      return Promise.resolve("{}");
    };
    try {
      return await calls.send(room, "m.room.message", content);
    } finally {
      client.http.authedRequest = request;
    }
  },
  async releaseKeys() {
    for (const args of held.splice(0)) await client.http.authedRequest(...args);
  },
  async upload(base64) {
    const k = random(32).toString("base64url");
    const key = { kty: "oct", alg: "A256CTR", ext: true, k, key_ops: ["encrypt", "decrypt"] };
    const iv = Buffer.concat([random(8), Buffer.alloc(8)]);
    const data = await globalThis.crypto.subtle.encrypt(counter(iv), await aes(key), Buffer.from(base64, "base64"));
    const { content_uri } = await client.uploadContent(Buffer.from(data), { type: "application/octet-stream" });
    return { v: "v2", url: content_uri, key, iv: unpadded(iv), hashes: { sha256: await sha256(data) } };
  },
  async download(file) {
    const url = client.mxcUrlToHttp(file.url, undefined, undefined, undefined, false, true, true);
    const response = await fetch(url, { headers: { Authorization: `Bearer ${login.access_token}` } });
    const data = await response.arrayBuffer();
    if ((await sha256(data)) !== file.hashes.sha256) throw new Error("the file's hash is wrong");
    const plain = await globalThis.crypto.subtle.decrypt(counter(Buffer.from(file.iv, "base64")), await aes(file.key), data);
    return Buffer.from(plain).toString("base64");
  },
};
const held = [];

write({ call: 0, result: login.access_token });
for await (const line of createInterface({ input: process.stdin })) {
  const { call, method, args } = JSON.parse(line);
  Promise.resolve()
    .then(() => calls[method](...args))
    .then(
      (result) => write({ call, result: result ?? null }),
      (error) => write({ call, error: String(error) }),
    );
}
process.exit(0);
