-- step: add_provider
alter table deliveries add column provider text;

-- step: name_providers_of_frozen_email
-- What may have arrived already must be repeated by the provider that had it.
update deliveries set provider = 'resend' where batch_key is not null and status <> 'sent';

-- step: name_providers_of_unconfirmed_sends
update deliveries set provider = case medium::text when 'email' then 'smtp' else 'twilio' end
where finished_at is null and unconfirmed > 0 and provider is null
  and medium::text in ('email', 'sms');
