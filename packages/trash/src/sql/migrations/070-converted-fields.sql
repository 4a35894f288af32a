-- A layout's field whose column has since been altered with an expression that changed its values. There is no unique
-- constraint, so that a migration never waits for another transaction that notes the same.
CREATE TABLE ashcan.converted_field (
  layout_id integer NOT NULL,
  field integer NOT NULL,
  id integer GENERATED ALWAYS AS IDENTITY,
  PRIMARY KEY (layout_id, field, id)
);
ALTER TABLE ashcan.converted_field ENABLE ROW LEVEL SECURITY;
CREATE POLICY readable ON ashcan.converted_field FOR SELECT USING (true);
