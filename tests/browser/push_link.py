"""The WebSocket over which Firefox talks to its push service, in front of the strict stand-in."""

import contextlib
import json
import math
import secrets

import trio
from trio_websocket import ConnectionClosed, WebSocketServer

from commands.sandbox.serving.encoding import to_base64url

DELIVERED = 100


class PushLink:
    def __init__(self, listener, service):
        self.url = f"ws://127.0.0.1:{listener.getsockname()[1]}/"
        self.endpoints = {}
        self.acknowledgements = []
        self._listener = trio.SocketListener(trio.socket.from_stdlib_socket(listener))
        self._service = service
        self._browser_id = secrets.token_hex(16)
        self._socket = self._talking = None
        self._arrived, self._arrivals = trio.open_memory_channel(math.inf)
        service.on_arrival = self._arrived.send_nowait

    async def serve(self):
        server = WebSocketServer(self._talk, [self._listener], disconnect_timeout=0.1)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.run)
            async for push in self._arrivals:
                await self._forward(push)

    async def lose_subscriptions(self):
        """A browser that is given a new id on reconnecting fires `pushsubscriptionchange`."""
        self._browser_id = secrets.token_hex(16)
        while self.endpoints:
            self._service.unsubscribe(self.endpoints.popitem()[1])
        self._talking.cancel()

    async def _talk(self, request):
        self._socket = socket = await request.accept(subprotocol="push-notification")
        with contextlib.suppress(ConnectionClosed), trio.CancelScope() as self._talking:
            while True:
                message = json.loads(await socket.get_message())
                if reply := self._reply(message):
                    reply |= {"messageType": message["messageType"], "status": 200}
                    await socket.send_message(json.dumps(reply))

    def _reply(self, message):
        channel = message.get("channelID")
        match message.get("messageType"):
            case "hello":
                return {"uaid": self._browser_id, "use_webpush": True}
            case "register":
                endpoint = self._service.subscribe(message["key"], decrypt=False).endpoint
                self.endpoints[channel] = endpoint
                return {"channelID": channel, "pushEndpoint": endpoint}
            case "unregister":
                if channel in self.endpoints:
                    self._service.unsubscribe(self.endpoints.pop(channel))
                return {"channelID": channel}
            case "ack":
                self.acknowledgements += [update["code"] for update in message["updates"]]
        return None

    async def _forward(self, push):
        for channel, endpoint in list(self.endpoints.items()):
            if endpoint == push.address:
                message = {
                    "messageType": "notification",
                    "channelID": channel,
                    "version": secrets.token_hex(8),
                    "data": to_base64url(push.body),
                    "headers": {"encoding": "aes128gcm"},
                }
                await self._socket.send_message(json.dumps(message))
