import { beforeAll, describe, expect, test } from "vitest";
import {
  button,
  cannotRun,
  column,
  dialog,
  enter,
  expectAccessible,
  focused,
  link,
  type OperatorConsole,
  reads,
  shows,
  startOperatorConsole,
} from "./support.ts";

describe.skipIf(cannotRun)("finding rows and bringing them back, as a role that owns nothing", () => {
  let app: OperatorConsole;
  beforeAll(async () => {
    app = await startOperatorConsole();
  });

  /** NAME has `size` rows, and NAME_orders two for each of them. */
  const family = (name: string, size = 3) =>
    app.sql(`CREATE TABLE ${name} (id int PRIMARY KEY, email text);
      CREATE TABLE ${name}_orders (id int PRIMARY KEY, buyer int REFERENCES ${name} ON DELETE CASCADE);
      INSERT INTO ${name} SELECT n, '${name}' || n || '@example.com' FROM generate_series(1, ${size}) n;
      INSERT INTO ${name}_orders SELECT n, (n + 1) / 2 FROM generate_series(1, ${size} * 2) n;
      SELECT ashcan.protect('${name}')`);
  const ids = async (name: string) => (await app.sql(`SELECT id FROM ${name} ORDER BY id`)).map(({ id }) => id);

  async function preview(id: number) {
    const page = await app.open(`trash/${id}`);
    await button(page, "Restore").click();
    return page;
  }

  test("a search lands on the row, which comes back with its children, and the value is in no URL", async () => {
    await family("sought", 120);
    await app.deleted("DELETE FROM sought");
    const page = await app.open("trash");
    const urls: string[] = [];
    page.on("request", (request) => urls.push(request.url()));
    page.on("framenavigated", (frame) => urls.push(frame.url()));
    await enter(page, "Find a deleted row", "Sought77@example.com");
    await shows(page, "Found in 1 deleted row");
    await expectAccessible(page);
    await button(page, "Show public.sought, id = 77").click();
    await reads(column(page, 2), ["sought77@example.com"]);

    await page.getByLabel("Choose row 1").check();
    await expectAccessible(page);
    await button(page, "Restore 1 chosen row").click();
    await page.getByLabel("Bring their children too").uncheck();
    await shows(dialog(page), /2 child rows .* Use “Bring their children too” to/);
    await expectAccessible(page);
    await page.getByLabel("Bring their children too").check();
    await button(page, "Restore 3 rows").click();
    await shows(page, "No row matches");
    expect([await ids("sought"), await ids("sought_orders")]).toEqual([[77], [153, 154]]);

    await enter(page, "Rows that hold", "SOUGHT11");
    await reads(column(page, 1), ["11", "110", "111", "112", "113", "114", "115", "116", "117", "118", "119"]);
    await page.goBack();
    await shows(page, "No row in the trash holds that value");
    await enter(page, "Find a deleted row", "sought5@example.com");
    await button(page, "Restore public.sought, id = 5").click();
    await button(page, "Restore 3 rows").click();
    await shows(page, "Restored 3 rows");
    const kept = await page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state])");
    expect(JSON.stringify([urls, kept])).not.toMatch(/sought\d/i);
  });

  test("a key taken after the preview gives a new preview, which offers to skip it", async () => {
    await family("raced");
    const page = await preview(await app.deleted("DELETE FROM raced"));
    await shows(dialog(page), "Ready to restore");
    await app.sql("INSERT INTO raced VALUES (2, 'newer')");
    await button(page, "Restore 9 rows").click();
    await shows(dialog(page), "cannot go back");
    await shows(dialog(page), "Something changed after the preview");
    expect(await dialog(page).textContent()).not.toMatch(/Ready|--|=>/);
    await expectAccessible(page);

    await page.getByLabel("Skip the rows that conflict").check();
    await shows(dialog(page), "3 rows will stay in the trash");
    expect(await dialog(page).getByRole("alert").count()).toBe(0);
    await button(page, "Restore 6 rows").click();
    await shows(page, "Skipped 3 rows, still in the trash");
    expect(await ids("raced_orders")).toEqual([1, 2, 5, 6]);
  });

  test("a link whose row cannot be found is given up only on request", async () => {
    await app.sql(`CREATE TABLE authors (id int PRIMARY KEY); INSERT INTO authors VALUES (1), (2);
      CREATE TABLE scraps (body text, author int REFERENCES authors ON DELETE SET NULL); INSERT INTO scraps VALUES ('a', 1);
      SELECT ashcan.protect('authors')`);
    const id = await app.deleted("DELETE FROM authors");
    await app.sql("UPDATE scraps SET body = 'b'");
    const page = await preview(id);
    await shows(dialog(page), "1 cannot be put back");
    await page.getByLabel("Skip the rows that conflict").check();
    await shows(dialog(page), "Cut links that are given up");
    await button(page, "Restore 2 rows").click();
    await expect.poll(() => ids("authors")).toEqual([1, 2]);
  });

  test("rows whose parent's key has gone to another are attached to it only on request", async () => {
    await family("heirs", 1);
    const id = await app.deleted("DELETE FROM heirs");
    await app.sql("INSERT INTO heirs VALUES (1, 'another')");
    const page = await app.open(`trash/${id}?table=public.heirs_orders`);
    await page.getByLabel("Choose row 1").check();
    await button(page, "Restore 1 chosen row").click();
    await shows(dialog(page), "with “Attach to the present parents”");
    await page.getByLabel("Attach to the present parents").check();
    await button(page, "Restore 1 row").click();
    await shows(page, "Restored 1 row");
    expect(await ids("heirs_orders")).toEqual([1]);
  });

  test("a column whose type has changed is cast only on request", async () => {
    const id = await app.deleted(`CREATE TABLE priced AS SELECT '12'::text AS price; SELECT ashcan.protect('priced');
      COMMIT; DELETE FROM priced`);
    await app.sql("ALTER TABLE priced ALTER price TYPE int USING price::int");
    const page = await preview(id);
    await shows(dialog(page), "go on with “Cast the values as they are”");
    expect(await dialog(page).textContent()).not.toMatch(/--cast|=>/);
    expect(await button(dialog(page), "Restore").isDisabled()).toBe(true);
    await expectAccessible(page);
    await page.getByLabel("Changed types").selectOption("Cast the values as they are");
    await button(page, "Restore 1 row").click();
    await shows(page, "These rows are back");
    expect(await app.sql("SELECT price FROM priced")).toEqual([{ price: 12 }]);
  });

  test("a batch of two tables is copied to a name that SQL would need quoted, or one table to a table that exists", async () => {
    await family("copied");
    const id = await app.deleted("DELETE FROM copied");
    await app.sql("INSERT INTO copied VALUES (1, 'newer'); CREATE TABLE spare (LIKE copied)");
    const page = await preview(id);
    await enter(page, /^Or copy the rows/, "saved-2027");
    await button(page, "Copy 9 rows").click();
    await shows(page, "Copied 9 rows");
    expect((await app.database.admin.pool.query('SELECT FROM "saved-2027"')).rowCount).toBe(3);

    await button(page, "Restore").click();
    await enter(page, /^Or copy the rows/, "spare");
    await shows(dialog(page), "spare exists, and cannot take the rows of several tables");
    await expectAccessible(page);
    await page.getByLabel("Only this table").selectOption("public.copied");
    await button(page, "Copy 3 rows").click();
    await shows(page, "Copied 3 rows");
    expect(await ids("spare")).toEqual([1, 2, 3]);
  });

  test("Back from a batch returns to its page of the list, and a restore keeps the focus in that list", async () => {
    await app.sql("CREATE TABLE many AS SELECT generate_series(1, 52) AS id; SELECT ashcan.protect('many')");
    const first = await app.deleted("DELETE FROM many WHERE id = 1");
    for (let id = 2; id <= 52; id++) await app.sql(`DELETE FROM many WHERE id = ${id}`);
    const page = await app.open("trash?table=public.many");
    await button(page, "Next page").click();
    await shows(page, "51–52");
    await reads(page.locator("td.number strong"), ["1", "1"]);
    await link(page, "public.many").last().click();
    await shows(page, "1 row of public.many");
    await page.goBack();
    await shows(page, "51–52");

    await button(page, `Restore batch ${first}`).click();
    await button(page, "Restore 1 row").click();
    await shows(page, "51–51");
    await focused(page, "ariaLabel", "Batches");
  });

  test("signing out ends the session of every tab, also of one that was on another page", async () => {
    const page = await app.open("tables");
    const [awake, away] = [await page.context().newPage(), await page.context().newPage()];
    for (const tab of [awake, away]) {
      await tab.goto(`${app.stack.url}/#token=${app.stack.token}`);
      await button(tab, "Sign out").waitFor();
    }
    await away.goto(`${app.stack.url}/health`);
    await button(page, "Sign out").click();
    await shows(awake, "Sign in to Ashcan");
    // Someone else signs in, which must not revive the tabs of the one before.
    await page.goto(`${app.stack.url}/#token=${await app.token("read")}`);
    await shows(page, "Read only");
    await awake.reload();
    await away.goto(app.stack.url);
    for (const tab of [awake, away]) {
      await shows(tab, "Sign in to Ashcan");
      expect(await tab.evaluate("sessionStorage.length")).toBe(0);
    }
  });
});
