import { byId, h, render } from "./dom.js";
import { t } from "./i18n.js";
import { preferences } from "./preferences.js";

function draw() {
  const failed = new URLSearchParams(location.search).has("failed");
  document.title = `${t("Log in")} · Onelane`;
  render(byId("page"),
    // Redirects keep the fragment, so a link into the dashboard survives the login.
    h("form", { class: "card", method: "post", action: `login${location.hash}` },
      h("img", { src: "public/logo.svg", alt: "", width: 44, height: 44 }),
      h("h1", {}, t("Log in to Onelane")),
      h("p", { class: "muted" }, t("Enter the server's token.")),
      h("label", { class: "field" }, t("Token"),
        h("input", { type: "password", name: "token", autocomplete: "current-password", required: true, autofocus: true })),
      failed && h("p", { class: "notice bad", role: "alert" }, t("That is not the token.")),
      h("button", { class: "primary" }, t("Log in"))),
    h("div", { class: "row" }, preferences(draw)));
}

draw();
