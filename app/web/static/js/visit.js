// One stay in a room: routes the server's messages to the lobby or the game.

import { byId, toast } from "./dom.js";
import { showClosedDoor } from "./door.js";
import { GameScreen } from "./game.js";
import { showLobby } from "./lobby.js";
import { dropTicket, keepTicket } from "./memory.js";
import { Connection } from "./server.js";

/** `go(code)` leads to a room, and `go()` to the start. Returns a function that ends the visit. */
export function visit(ticket, go) {
  let mine = [];
  const send = (message) => connection.send(message);
  const game = new GameScreen(send);

  const handlers = {
    welcome({ seats }) {
      mine = seats;
      byId("offline").hidden = true;
    },
    room(room) {
      keepTicket({ ...ticket, size: room.size, over: room.phase === "over", seenAt: Date.now() });
      if (room.phase === "lobby") showLobby(room, mine[0], send);
      else game.show(room, mine);
    },
    hint: (advice) => game.advise(advice),
    policy: (advice) => game.advise(advice),
    refused({ message }) {
      toast(message);
      game.giveUp();
    },
    goodbye({ reason, message }) {
      end();
      if (reason !== "replaced") dropTicket(ticket.code);
      if (reason === "left") go();
      // A seat that was freed while its owner was away: the door says whether there is another.
      else if (ticket.online && mine.length === 0) go(ticket.code);
      else showClosedDoor(message);
    },
  };

  const connection = new Connection(ticket, {
    onMessage: (message) => handlers[message.type]?.(message),
    onDrop() {
      byId("offline").hidden = false;
      game.giveUp();
    },
  });

  function end() {
    connection.close();
    game.close();
    byId("offline").hidden = true;
    document.title = "Dots and Boxes";
  }
  return end;
}
