// What this browser remembers: its seats, the last choices and the theme.

const KEY = "dots-and-boxes.1";
const SEATS_KEPT = 20;
let unsaved = {}; // stands in where the browser forbids storage

function everything() {
  try {
    return { ...JSON.parse(localStorage.getItem(KEY)), ...unsaved };
  } catch {
    return unsaved;
  }
}

export const recall = (name) => everything()[name];

export function remember(name, value) {
  try {
    localStorage.setItem(KEY, JSON.stringify({ ...everything(), [name]: value }));
  } catch {
    unsaved = { ...unsaved, [name]: value };
  }
}

/** This browser's tickets, newest first: `{code, token, online}`, and once used `size, over, seenAt`. */
export const tickets = () => recall("tickets") ?? [];

export const ticketFor = (code) => tickets().find((ticket) => ticket.code === code);

const otherTickets = (code) => tickets().filter((ticket) => ticket.code !== code);

export function keepTicket(ticket) {
  remember("tickets", [ticket, ...otherTickets(ticket.code)].slice(0, SEATS_KEPT));
}

export const dropTicket = (code) => remember("tickets", otherTickets(code));
