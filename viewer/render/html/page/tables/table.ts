// A table that can be searched and sorted, and that shows one page of its rows at a time.
import { button, type Child, element, fill } from "../dom";
import { number } from "../words";

const PAGE = 25;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => Child;
  class?: string;
  /** If given, the heading sorts by this, the largest first. */
  order?: (row: Row) => number;
}

interface Options<Row> {
  id: string;
  columns: Column<Row>[];
  searchLabel: string;
  /** Each word or quoted phrase of a search must occur in one of these. */
  texts: (row: Row) => string[];
  rowClass?: (row: Row) => string;
}

/** Most texts recur, and some are very long, so each is looked at once. */
function matcher(word: string): (text: string) => boolean {
  const answers = new Map<string, boolean>();
  return (text) => {
    const answer = answers.get(text) ?? text.toLowerCase().includes(word);
    answers.set(text, answer);
    return answer;
  };
}

export class Table<Row> {
  readonly element: HTMLElement;
  readonly search: HTMLInputElement;
  private readonly body = element("tbody");
  private readonly status = element("span", { class: "faint pages", role: "status" });
  private readonly headings: HTMLElement[];
  private readonly back = button("", () => this.turn(this.page - 1), "Previous");
  private readonly forth = button("", () => this.turn(this.page + 1), "Next");
  private all: Row[] = [];
  private rows: Row[] = [];
  private page = 0;
  private sorting: { column: Column<Row>; sign: number } | undefined;

  constructor(
    private readonly options: Options<Row>,
    ...controls: Child[]
  ) {
    const { id, columns, searchLabel } = options;
    this.search = element("input", { type: "search", placeholder: searchLabel, "aria-label": searchLabel });
    this.search.addEventListener("input", () => this.sift());
    this.headings = columns.map((column) => {
      const title = column.order ? button("sort", () => this.sortBy(column), column.title) : column.title;
      return element("th", { scope: "col", class: column.class ?? "" }, title);
    });
    const table = element("table", {}, element("thead", {}, element("tr", {}, this.headings)), this.body);
    const bar = element("div", "bar", this.search, controls, this.status, this.back, this.forth);
    this.element = element("div", { id }, bar, element("div", "wide", table));
  }

  setRows(rows: Row[]): void {
    this.all = rows;
    this.sift();
  }

  /** Turns to the row's page, unless the search hides it. */
  reveal(row: Row | undefined): void {
    const index = row === undefined ? -1 : this.rows.indexOf(row);
    const page = index < 0 ? this.page : Math.floor(index / PAGE);
    if (page !== this.page) this.turn(page);
    // The rows themselves stay, because one of them may hold the keyboard's focus.
    for (const [i, shown] of [...this.body.rows].entries()) {
      shown.setAttribute("aria-current", String(page * PAGE + i === index));
    }
  }

  private sortBy(column: Column<Row>): void {
    const sign = this.sorting?.column === column ? -this.sorting.sign : -1;
    this.sorting = { column, sign };
    this.headings.forEach((heading, i) => {
      const direction = sign < 0 ? "descending" : "ascending";
      heading.setAttribute("aria-sort", this.options.columns[i] === column ? direction : "none");
    });
    this.sift();
  }

  private sift(): void {
    const matchers = [...this.search.value.toLowerCase().matchAll(/"([^"]*)"?|\S+/g)].map(([word, phrase]) =>
      matcher(phrase ?? word),
    );
    this.rows = this.all.filter((row) => matchers.every((matches) => this.options.texts(row).some(matches)));
    const { column: { order } = {}, sign = 1 } = this.sorting ?? {};
    if (order) this.rows.sort((a, b) => sign * (order(a) - order(b)));
    this.turn(0);
  }

  private turn(page: number): void {
    const { columns, rowClass } = this.options;
    const [first, total] = [page * PAGE, this.rows.length];
    const shown = this.rows.slice(first, first + PAGE);
    this.page = page;
    const cells = (row: Row) => columns.map((column) => element("td", column.class, column.cell(row)));
    fill(
      this.body,
      shown.map((row) => element("tr", rowClass?.(row), cells(row))),
    );
    fill(this.status, total ? `${number(first + 1)}–${number(first + shown.length)} of ${number(total)}` : "none");
    this.back.disabled = page === 0;
    this.forth.disabled = first + PAGE >= total;
    this.back.hidden = this.forth.hidden = total <= PAGE;
  }
}
