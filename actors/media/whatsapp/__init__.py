"""WhatsApp: approved templates, sent through Twilio."""
