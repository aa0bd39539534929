// Preloaded into third-party servers that would otherwise listen on every interface.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), '127.0.0.1', ...rest.filter((item) => typeof item === 'function'));
};
