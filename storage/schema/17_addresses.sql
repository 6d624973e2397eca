-- Private: how an address or a phone number is recognised, however it was typed. The rules are
-- those of storage/spellings.py.

create or replace function rewritten(value text, rewrites text[]) returns text
language plpgsql immutable strict as $$
declare
    rewrite text[];
begin
    foreach rewrite slice 1 in array rewrites loop
        value := regexp_replace(value, rewrite[1], rewrite[2], 'g');
    end loop;
    return value;
end $$;

-- A label of a domain in ASCII, by the algorithm of RFC 3492.
create or replace function punycode(label text) returns text
language plpgsql immutable strict as $$
declare
    digits constant text := 'abcdefghijklmnopqrstuvwxyz0123456789';
    codes constant integer[] := array(select ascii(regexp_split_to_table(label, '')));
    encoded text := regexp_replace(label, '[^[:ascii:]]', '', 'g');
    basic constant integer := length(encoded);
    done integer := basic;
    last_code integer := 128;
    bias integer := 72;
    delta integer := 0; -- No label of up to 254 characters can overflow it.
    next_code integer;
    code integer;
    rest integer;
    k integer;
    threshold integer;
begin
    if basic = length(label) then
        return label;
    end if;
    encoded := 'xn--' || encoded || case when basic > 0 then '-' else '' end;
    for next_code in select distinct c from unnest(codes) c where c >= 128 order by c loop
        delta := delta + (next_code - last_code) * (done + 1);
        foreach code in array codes loop
            delta := delta + (code < next_code)::integer;
            continue when code <> next_code;
            rest := delta;
            k := 36;
            loop
                threshold := least(greatest(k - bias, 1), 26);
                exit when rest < threshold;
                rest := rest - threshold;
                encoded := encoded || substr(digits, threshold + rest % (36 - threshold) + 1, 1);
                rest := rest / (36 - threshold);
                k := k + 36;
            end loop;
            encoded := encoded || substr(digits, rest + 1, 1);

            delta := delta / case when done = basic then 700 else 2 end;
            done := done + 1;
            delta := delta + delta / done;
            k := 0;
            while delta > 455 loop
                delta := delta / 35;
                k := k + 36;
            end loop;
            bias := k + 36 * delta / (delta + 38);
            delta := 0;
        end loop;
        delta := delta + 1;
        last_code := next_code + 1;
    end loop;
    return encoded;
end $$;

-- Only a UTF-8 database can read this function and the next.
create or replace function lowered(value text) returns text
language plpgsql immutable strict as $$
begin
    return translate(replace(value, E'\u0130', E'i\u0307'), ${CAPITALS}, ${SMALL_LETTERS});
end $$;

create or replace function international_address_key(mailbox text, domain text) returns text
language plpgsql immutable strict as $$
begin
    -- A capital sigma has another small form at the end of a word, except in a domain.
    mailbox := regexp_replace(
        normalize(mailbox, nfc), '(?<=[\u0386-\u03ce])\u03a3(?![\u0386-\u03ce])', E'\u03c2', 'g'
    );
    domain := left(normalize(lowered(normalize(domain, nfkc)), nfc), 254);
    return lowered(mailbox) || '@' || array_to_string(
        array(select punycode(regexp_split_to_table(domain, '[.\u3002]'))), '.'
    );
end $$;

create or replace function unusual_address_key(address text) returns text
language plpgsql immutable strict as $$
begin
    address := rewritten(address, ${ADDRESS_REWRITES});
    if address ~ '[^[:ascii:]]' and address ~ '^[^@]+@[^@]+$' and length(address) <= 254
        and getdatabaseencoding() = 'UTF8' then
        return international_address_key(split_part(address, '@', 1), split_part(address, '@', 2));
    end if;
    return nullif(lower(address collate "C"), '');
end $$;

-- An address as it is mailed, in lower case.
create or replace function address_key(address text) returns text
language sql immutable
return case when address ~ '^[!-9;-~]+$' then lower(address collate "C")
    else unusual_address_key(address) end;

create or replace function address_hash(address text) returns uuid
language sql stable
return short_hash(address_key(address));

-- A number in E.164, as it is texted if it is usable at all. To find a user by theirs:
-- `where phone_key = phone_key($1)`, which also takes one that lacks its plus.
create or replace function phone_key(phone text) returns text
language plpgsql immutable strict as $$
begin
    if length(phone) > ${LONGEST_NUMBER} or strpos(phone, '@') > 0 then
        return null;
    elsif phone ~ '[^[:ascii:]]' then
        phone := rewritten(phone, ${DIGIT_REWRITES});
    end if;
    phone := rewritten(phone, ${NUMBER_REWRITES});
    return '+' || nullif(regexp_replace(phone, '[^0-9]', '', 'g'), '');
end $$;

-- Stands for a number in suppressions and deliveries, as `address_hash` does for a mailbox.
create or replace function phone_hash(phone text) returns uuid
language sql stable
return short_hash('sms:' || phone_key(phone));

-- For text that may be either. Null if it looks like neither an address nor a number.
create or replace function address_or_phone_hash(address text) returns uuid
language sql stable
return case
    when strpos(address_key(address), '@') > 0 then address_hash(address)
    when length(phone_key(address)) > 6 then phone_hash(address)
end;

create or replace function checked_address_hash(address text) returns uuid
language plpgsql stable as $$
declare
    hash uuid := case when length(address) <= 4096 then address_or_phone_hash(address) end;
begin
    if hash is null then
        perform refuse('the address must be an email address or an international phone number');
    end if;
    return hash;
end $$;
