const BATCH = 30;
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent), main = document.querySelector("main");
let shown = "sets";

// Strings become text nodes, so a file's name can never be markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function fileSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  const number = (bytes / 1000 ** power).toLocaleString("en", {maximumSignificantDigits: 3});
  return `${number} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

const spare = files => files.filter(file => !file.keep);
const bytesOf = files => files.reduce((total, file) => total + file.bytes, 0);

function count() {
  const going = spare(data.sets.flat());
  byId("going").textContent = going.length.toLocaleString("en");
  byId("space").textContent = fileSize(bytesOf(going));
}

function card(file, box, tick) {
  const picture = make("div", {className: "picture"}, make("img", {src: data.pictures[file.fingerprint], alt: ""}));
  picture.style.setProperty("--shape", file.size[0] / file.size[1]);
  if (box && (box[2] - box[0]) * (box[3] - box[1]) < 0.97) {
    const [left, top, right, bottom] = box.map(share => 100 * share);
    const inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    picture.append(make("span", {style: `inset: ${inset}`}));
  }
  const lines = [
    make("b", {}, file.name),
    `${file.size.join(" × ")}, ${fileSize(file.bytes)}, ${file.date}`,
    file.folder,
    file.relation && make("b", {}, file.relation),
    file.reason && `Why the first is kept: ${file.reason}.`,
  ];
  const caption = make("figcaption", {}, ...lines.filter(Boolean).map(line => make("div", {}, line)));
  return make("figure", {}, picture, tick ?? "", caption);
}

function section(files) {
  const heading = make("h3"), title = () => heading.textContent = `${fileSize(bytesOf(spare(files)))} to gain`;
  const tick = file => {
    const input = make("input", {type: "checkbox", checked: file.keep});
    input.onchange = () => {
      input.checked ||= spare(files).length === files.length - 1;  // the last one always stays
      file.keep = input.checked;
      title();
      count();
    };
    return make("label", {}, input, " Keep");
  };
  const first = files.find(file => file.boxes?.[0])?.boxes[0];
  const cards = files.map((file, place) =>
    card(file, place ? file.boxes[1] : first, shown === "sets" ? tick(file) : null));
  if (shown === "sets") title();
  return make("section", {className: "copies"}, heading, make("div", {}, ...cards));
}

const nearing = new IntersectionObserver(entries => entries.at(-1).isIntersecting && extend(), {rootMargin: "1500px"});

function extend() {
  const start = main.childElementCount;
  main.append(...data[shown].slice(start, start + BATCH).map(section));
  nearing.disconnect();
  if (main.childElementCount < data[shown].length) nearing.observe(byId("more"));
}

for (const name of ["sets", "similar"]) {
  byId(`show-${name}`).onclick = () => {
    shown = name;
    for (const each of ["sets", "similar"]) {
      byId(`show-${each}`).ariaPressed = each === name;
      byId(`about-${each}`).hidden = each !== name;
    }
    main.replaceChildren();
    extend();
  };
}

byId("save").onclick = () => {
  const sets = data.sets.map(files => files.map(({path, fingerprint, keep}) => ({path, fingerprint, keep})));
  const file = new Blob([JSON.stringify({"bovw duplicates": sets}, null, 1)], {type: "application/json"});
  make("a", {href: URL.createObjectURL(file), download: "bovw-choice.json"}).click();
};

count();
extend();
