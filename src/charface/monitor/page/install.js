// Installs the extension into Blender.

import { $, command, make, pressOnce } from "./common.js";

const say = (...lines) => $("install-outcome").replaceChildren(...lines.map((line) => make("p", {}, line)));

$("install-extension").onclick = () =>
  pressOnce($("install-extension"), async () => {
    say("Installing. The first time, this needs the internet and can take a minute.");
    try {
      say(...(await command("install")).lines);
    } catch (error) {
      say(error.message);
    }
  });
