// The form that starts a Run, made from a Flow's inputs.

import { Dialog, Facts } from "../controls.js";
import { link } from "../route.js";
import { api, request } from "../server.js";
import { html } from "../view.js";
import { asText } from "../words/figures.js";
import { t } from "../words/language.js";

function Input({ name, declared, given }) {
  const { type = "string", description } = declared;
  const first = given ?? declared.default;
  const required = declared.default == null;
  const shared = { name: `input:${name}`, required };
  const text = first == null ? "" : asText(first);
  const choices = declared.enum?.map(asText) ?? (type === "boolean" && ["true", "false"]);
  let control;
  if (choices) {
    control = html`<select ...${shared}>
      ${required && html`<option value="" />`}
      ${choices.map((choice) => html`<option value=${choice} selected=${choice === text}>${choice}</option>`)}
    </select>`;
  } else if (type === "integer" || type === "number") {
    control = html`<input
      ...${shared}
      type="number"
      step=${type === "integer" ? 1 : "any"}
      defaultValue=${text}
    />`;
  } else {
    const example = { array: '["a", "b"]', object: '{"key": "value"}' }[type];
    control = html`<textarea
      ...${shared}
      class=${example && "code"}
      placeholder=${example}
      defaultValue=${text}
    />`;
  }
  return html`<label class="field">
    <span><b>${name}</b> <small>${type}${required && ` · ${t("required")}`}</small></span>
    ${control}${description && html`<small>${description}</small>`}
  </label>`;
}

/** Starts the cluster's Flow `name`, or with `inline`, `spec` itself. `given` holds inputs to start from. */
export function StartDialog({ namespace, name, spec, inline, given = {}, close }) {
  const declared = Object.entries(spec.inputs ?? {});
  const start = async (form) => {
    // An emptied text is a value; any other emptied field falls back to its default.
    const inputs = declared
      .map(([input, { type = "string" }]) => [input, form.get(`input:${input}`), type])
      .filter(([, text, type]) => text || type === "string")
      .map(([input, text]) => `${input}=${text}`);
    const run = await request(api`${namespace}/runs`, {
      flow: name,
      spec: inline ? spec : null,
      name: form.get("name"),
      inputs,
    });
    location.hash = link(namespace, "runs", run.name);
  };
  return html`<${Dialog}
    title=${t("Run {name}", { name })}
    action=${t("Start")}
    submit=${start}
    close=${close}
  >
    ${spec.description && html`<p class="muted">${spec.description}</p>`}
    ${
      spec.repo &&
      html`<${Facts}
        facts=${[
          [t("Repository"), spec.repo.url],
          [t("Branch"), spec.repo.branch ?? t("The default branch")],
          [t("Merge"), spec.repo.merge ?? "manual"],
        ]}
      />`
    }
    ${declared.map(([input, about]) => html`<${Input} name=${input} declared=${about} given=${given[input]} />`)}
    <label class="field">
      <span><b>${t("Run name")}</b> <small>${t("optional")}</small></span>
      <input name="name" placeholder="${name}-…" />
    </label>
  <//>`;
}
