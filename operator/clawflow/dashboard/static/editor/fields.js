// Form fields made from the models' JSON Schema, so that a new field of the API needs no code here.

import { IconButton, Menu, withCode } from "../controls.js";
import { isMapping, listOf } from "../graph/outline.js";
import { parse, stringify } from "../vendor/editor.min.js";
import { html, useId, useState } from "../view.js";
import { t } from "../words/language.js";
import { YAML } from "./draft.js";

const LONG_TEXTS = [
  "prompt",
  "command",
  "python",
  "instructions",
  "instruction",
  "content",
  "message",
  "run",
  "body",
];

// Every field gets `form`: {definitions, set(place, value), mistakesAt(place), choicesFor(place)}.

/** A schema with its reference followed and `null` taken out. `types` lists what is left of a union. */
function resolved(schema, definitions) {
  const follow = (it) => (it.$ref ? { ...definitions[it.$ref.split("/").at(-1)], ...it } : it);
  const options = (schema.anyOf ?? [schema]).filter((option) => option.type !== "null").map(follow);
  const main = options.find((option) => option.properties) ?? options[0];
  return { ...main, ...schema, types: options.flatMap((option) => option.type ?? "any") };
}

/** Text for a value of any type. It keeps what is typed, such as `1.`, while that still means the value. */
function TextControl({ value, types, long, change, onBlurOnly, ...attributes }) {
  const [typed, setTyped] = useState();
  const plain = types.every((type) => type === "string");
  const written =
    value == null
      ? ""
      : typeof value === "string" && (plain || read(value) === value)
        ? value
        : stringify(value, YAML).trimEnd();

  function read(text) {
    if (plain || text.startsWith("{{")) return text;
    try {
      const data = parse(text, { ...YAML, logLevel: "error" });
      const type = Array.isArray(data)
        ? "array"
        : Number.isInteger(data) && types.includes("integer")
          ? "integer"
          : typeof data;
      return data != null && (types.includes("any") || (type !== "string" && types.includes(type)))
        ? data
        : text;
    } catch {
      return text; // half typed; validation says what it should be
    }
  }

  const commit = (text) => change(text === "" ? undefined : read(text));
  const onInput = ({ target }) => {
    setTyped(target.value);
    if (!onBlurOnly) commit(target.value);
  };
  const onBlur = () => {
    if (onBlurOnly && typed !== undefined) commit(typed);
    setTyped();
  };
  const tall =
    long || written.includes("\n") || types.some((type) => ["any", "object", "array"].includes(type));
  return html`<${tall ? "textarea" : "input"}
    ...${attributes}
    class=${tall && "code"}
    spellcheck=${false}
    value=${typed ?? written}
    onInput=${onInput}
    onBlur=${onBlur}
  />`;
}

function Control({ schema, value, place, form, change, ...attributes }) {
  const choices =
    schema.enum ??
    (schema.const ? [schema.const] : schema.type === "boolean" ? [true, false] : form.choicesFor(place));
  if (choices && schema.type === "array") {
    const chosen = listOf(value);
    const toggle = (choice) => {
      const next = chosen.includes(choice) ? chosen.filter((other) => other !== choice) : [...chosen, choice];
      change(next.length ? next : undefined);
    };
    const box = (choice) =>
      html`<label class="check"
        ><input
          type="checkbox"
          checked=${chosen.includes(choice)}
          onChange=${() => toggle(choice)}
        />${choice}</label
      >`;
    return html`<div class="tags choices" role="group" aria-label=${place.at(-1)}>
      ${[...new Set([...choices, ...chosen])].map(box)}
    </div>`;
  }
  if (choices) {
    const options = [...new Set([undefined, ...choices, value])];
    const label = (choice) =>
      choice !== undefined ? String(choice) : schema.default ? `(${schema.default})` : "";
    return html`<select ...${attributes} onChange=${({ target }) => change(options[target.selectedIndex])}>
      ${options.map((choice) => html`<option selected=${choice === value}>${label(choice)}</option>`)}
    </select>`;
  }
  const name = place.at(-1);
  const placeholder = { array: "[a, b]", object: "key: value" }[schema.type] ?? String(schema.default ?? "");
  // A rename rewrites other tasks, so it waits until the new id is whole.
  return html`<${TextControl}
    ...${{ ...attributes, value, change, placeholder }}
    types=${schema.types}
    long=${LONG_TEXTS.includes(name)}
    onBlurOnly=${name === "id"}
  />`;
}

function Mistakes({ place, form }) {
  return form.mistakesAt(place).map((message) => html`<small class="wrong">${message}</small>`);
}

function Group({ title, schema, place, form, remove, children }) {
  return html`<fieldset class="group" data-field=${place.at(-1)}>
    <legend>${title}</legend>
    ${remove && html`<${IconButton} icon="close" label=${t("Remove {name}", { name: title })} onClick=${remove} />`}
    ${schema?.description && html`<small>${withCode(t(schema.description))}</small>`}
    <${Mistakes} place=${place} form=${form} />${children}
  </fieldset>`;
}

/** A list of objects, or a mapping from names to objects. */
function Collection({ entry, keyed, value, place, form }) {
  const [name, setName] = useState("");
  const entries = keyed ? Object.entries(isMapping(value) ? value : {}) : [...listOf(value).entries()];
  const add = () => {
    form.set([...place, keyed ? name : entries.length], {});
    setName("");
  };
  const one = ([key, item]) =>
    html`<${Group}
      key=${key}
      title=${keyed ? key : String(item?.name ?? key + 1)}
      place=${[...place, key]}
      form=${form}
      remove=${() => form.set([...place, key])}
    >
      <${Fields}
        schema=${entry}
        value=${item}
        place=${[...place, key]}
        form=${form}
        first=${["name", "kind", "type", "description"]}
      />
    <//>`;
  return html`${entries.map(one)}
    <div class="bar">
      ${keyed && html`<input aria-label=${t("Name")} placeholder=${t("Name")} value=${name} onInput=${({ target }) => setName(target.value)} />`}
      <button
        type="button"
        disabled=${keyed && (!name || entries.some(([key]) => key === name))}
        onClick=${add}
      >
        ${t("Add to {name}", { name: place.at(-1) })}
      </button>
    </div>`;
}

/** The form for an object that is written as the text of its field `key`, as `setup: make` is. It stays
 * that way until another of its fields gets a value. */
function shorthandForm(form, place, key, text) {
  const set = (at, value) => {
    const path = at.slice(place.length);
    if (path[0] === key) return form.set(place, value ?? "");
    if (value === undefined) return;
    const wrap = (inner, part) => (typeof part === "number" ? [inner] : { [part]: inner });
    form.set(place, { [key]: text, ...path.reduceRight(wrap, value) });
  };
  return { ...form, set };
}

export function Field({ schema: given, value, place, required, form, keep, drop }) {
  const id = useId();
  const name = place.at(-1);
  const schema = resolved(given, form.definitions);
  const inner = schema.items ?? schema.additionalProperties;
  const entry = inner?.$ref && resolved(inner, form.definitions);
  if (entry || (schema.properties && typeof value !== "boolean")) {
    const key = typeof value === "string" && schema.types.includes("string") && schema.required?.[0];
    const fields = key
      ? { value: { [key]: value }, form: shorthandForm(form, place, key, value) }
      : { value, form };
    return html`<${Group} title=${name} ...${{ schema, place, form }} remove=${!required && drop}>
      ${entry ? html`<${Collection} keyed=${!schema.items} ...${{ entry, value, place, form }} />` : html`<${Fields} ...${{ schema, place, ...fields }} />`}
    <//>`;
  }
  const change = (next) => {
    keep?.();
    form.set(place, next);
  };
  const wrong = form.mistakesAt(place).length > 0;
  return html`<div class="field" data-field=${name}>
    <span
      ><label for=${id}><b>${name}</b></label> <small>${withCode(t(schema.description ?? ""))}</small></span
    >
    <${Control}
      id=${id}
      aria-invalid=${wrong}
      aria-required=${required}
      ...${{ schema, value, place, form, change }}
    />
    <${Mistakes} place=${place} form=${form} />
  </div>`;
}

/** An object's fields: those in `first`, the required ones and those with a value. A menu adds any other. */
export function Fields({ schema, value, place, form, first = [], hidden = [] }) {
  const data = isMapping(value) ? value : {};
  const [opened, setOpened] = useState([]);
  const { properties, required = [] } = schema;
  const names = [...new Set([...first, ...required, ...Object.keys(properties)])].filter(
    (name) => properties[name] && !hidden.includes(name),
  );
  const isShown = (name) =>
    [first, required, opened].some((list) => list.includes(name)) || data[name] !== undefined;
  const rest = names.filter((name) => !isShown(name)).sort();
  const field = (name) => {
    const at = [...place, name];
    const keep = () => setOpened([...new Set([...opened, name])]);
    const drop = () => {
      setOpened(opened.filter((other) => other !== name));
      form.set(at);
    };
    return html`<${Field}
      key=${name}
      schema=${properties[name]}
      value=${data[name]}
      place=${at}
      required=${required.includes(name)}
      ...${{ form, keep, drop }}
    />`;
  };
  const open = (name, menu) => {
    setOpened([...opened, name]);
    const around = menu.parentElement;
    requestAnimationFrame(() =>
      around.querySelector(`:scope > [data-field="${name}"] :is(input, textarea, select)`)?.focus(),
    );
  };
  return html`${names.filter(isShown).map(field)}
  ${rest.length > 0 && html`<${Menu} label=${t("Add a field")} options=${rest} choose=${open} />`}`;
}
