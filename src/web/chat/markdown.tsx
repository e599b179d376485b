import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChild, Fragment, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { attempt } from "../../protocol/attempt.ts";
import { KIB } from "../../protocol/limits.ts";

/** Some texts take the lexer quadratic time, so a longer one is shown as it is. */
const MAX_PARSED_LENGTH = 64 * KIB;
const ENTITY_READER = document.createElement("textarea");

/** A model's Markdown as elements. HTML in it stays text, and an image stays a link, so nothing is fetched. */
export function Markdown({ text }: { text: string }): JSX.Element {
  const content = useMemo(() => parse(text) ?? <p class="whole">{text}</p>, [text]);
  return <div class="markdown">{content}</div>;
}

function parse(text: string): ComponentChild {
  // The lexer throws on text that is nested deeper than the stack goes.
  return text.length > MAX_PARSED_LENGTH ? undefined : attempt(() => draw(Lexer.lex(text)));
}

function draw(tokens: Token[]): ComponentChild {
  return h(Fragment, null, ...tokens.map((token) => drawToken(token as MarkedToken)));
}

function drawToken(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "heading":
      return <h3>{draw(token.tokens)}</h3>;
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, draw(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case "list_item":
      return <li>{draw(token.tokens)}</li>;
    case "table": {
      const row = (tag: string, cells: { tokens: Token[] }[]): ComponentChild =>
        h("tr", null, ...cells.map((cell) => h(tag, null, draw(cell.tokens))));
      return h(
        "table",
        null,
        h("tbody", null, row("th", token.header), ...token.rows.map((cells) => row("td", cells))),
      );
    }
    case "link":
    case "image": {
      // In a bare address, as in code, entities are not decoded.
      const isBare = !/^!?\[/.test(token.raw);
      const href = isBare ? token.href : withoutEntities(token.href);
      if (!/^https?:\/\//i.test(href)) return token.raw;
      return (
        <a href={href} title={href} target="_blank" rel="noopener noreferrer">
          {isBare ? token.text : token.text ? draw(token.tokens) : href}
        </a>
      );
    }
    case "text":
      return token.tokens ? draw(token.tokens) : withoutEntities(token.raw);
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "def":
      return null;
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="whole">{token.raw}</p> : token.raw;
    default:
      return token.raw;
  }
}

/** Decodes HTML entities, which the lexer leaves in. The browser is given only the entity, so no markup can result. */
function withoutEntities(text: string): string {
  return text.replace(/&#?\w+;/g, (entity) => {
    ENTITY_READER.innerHTML = entity;
    // HTML also reads the start of an unknown name, and would turn "&notes;" into "¬es;".
    return /.;$/.test(ENTITY_READER.value) ? entity : ENTITY_READER.value;
  });
}
