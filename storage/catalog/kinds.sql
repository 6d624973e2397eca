-- name: store
update stored_catalog set kinds = $1::text::jsonb where kinds is distinct from $1::text::jsonb;

-- name: install
-- Installs Tocsin's schema if it is not there, and stores the catalog's kinds.
-- Written by `tocsin migrate --sql`. It is one statement, so that any driver or migration tool can
-- run it, in a transaction or outside one. It puts back the settings that it changes.
do $install_tocsin$
declare
    usual_path text := current_setting('search_path');
    usual_checks text := current_setting('check_function_bodies');
begin
    if to_regclass('tocsin.migrations') is null then
        if to_regnamespace('tocsin') is null then
            create schema tocsin;
        end if;
        set local search_path = tocsin, pg_temp;
        set local check_function_bodies = off;
        execute $tocsin_schema$
${schema}
        $tocsin_schema$;
        insert into tocsin.migrations (version) values (${version});
        perform set_config('search_path', usual_path, true);
        perform set_config('check_function_bodies', usual_checks, true);
    elsif (select max(version) from tocsin.migrations) <> ${version} then
        raise 'tocsin: this script is for version ${version} of the schema, and the database has another'
            using hint = 'Run `tocsin migrate`, and write the script again.';
    end if;
    perform ${media};
    update tocsin.stored_catalog set kinds = ${kinds};
end $install_tocsin$;
