-- Private: what `enqueue` checks under `set tocsin.strict = on`, by the kinds in `stored_catalog`.

create or replace function letter_pairs(name text) returns text[]
language sql immutable
return array(
    select distinct substr(' ' || lower(name) || ' ', place, 2)
    from generate_series(1, least(length(name), 200) + 1) place
);

-- The end of a message about an unknown name. The nearest one shares the most pairs of letters.
create or replace function suggestion(name text, known jsonb, otherwise text) returns text
language sql stable
return coalesce((
    select format('did you mean %L?', candidate)
    from jsonb_object_keys(known) candidate, letter_pairs(candidate) theirs, letter_pairs(name) ours,
        lateral (
            select 2.0 * count(*) / (cardinality(ours) + cardinality(theirs)) as likeness
            from unnest(ours) pair where pair = any (theirs)
        ) shared
    where likeness >= 0.4
    order by likeness desc, candidate limit 1
), otherwise);

-- Checks a value by the parts of JSON Schema that a kind's `fields` become. `path` is the value's
-- place in the payload, and null for the payload itself.
create or replace function check_value(kind text, value jsonb, schema jsonb, path text)
returns void
language plpgsql stable as $$
declare
    owner text := coalesce(quote_literal(path), 'the payload');
    type text := jsonb_typeof(value);
    fields jsonb := schema -> 'properties';
    is_valid boolean := schema -> 'type' ? type;
    name text;
begin
    if type = 'string' then
        is_valid := is_valid and value #>> '{}' ~ (schema ->> 'pattern') is not false;
    elsif type = 'number' then
        is_valid := (is_valid or schema -> 'type' ? 'integer' and value::numeric % 1 = 0)
            and (value between schema -> 'minimum' and schema -> 'maximum') is not false;
    end if;

    if not is_valid then
        perform refuse('%s: %s must be %s', kind, owner, schema ->> 'description');
    elsif type = 'array' and schema ? 'items' then
        perform check_value(kind, item, schema -> 'items', format('%s[%s]', path, place))
        from jsonb_array_elements(value) with ordinality as items (item, place);
    elsif type = 'object' and fields is not null then
        for name in select key from jsonb_object_keys(value) key where not fields ? key loop
            perform refuse('%s: %s has the unknown field %L; %s', kind, owner, left(name, 80),
                suggestion(name, fields, 'its fields are ' || (
                    select string_agg(key, ', ') from jsonb_object_keys(fields) key
                )));
        end loop;
        for name in select jsonb_object_keys(fields) loop
            if value ? name then
                perform check_value(kind, value -> name, fields -> name, concat_ws('.', path, name));
            elsif schema -> 'required' ? name then
                perform refuse('%s: %s lacks the field %L', kind, owner, name);
            end if;
        end loop;
    end if;
end $$;

create or replace function check_by_catalog(kind text, payload jsonb) returns void
language plpgsql stable as $$
declare
    kinds jsonb;
begin
    if lower(btrim(current_setting('tocsin.strict'))) not in ('on', 'true', 'yes', '1') then
        return;
    end if;
    kinds := (select c.kinds from stored_catalog c);
    if kinds is null then
        perform refuse('tocsin.strict needs the catalog''s kinds; run `tocsin migrate`');
    elsif not kinds ? kind then
        perform refuse('unknown kind %L; %s', kind,
            suggestion(kind, kinds, 'declare it in the catalog, and run `tocsin migrate`'));
    end if;
    perform check_value(kind, payload, kinds -> kind, null);
end $$;
