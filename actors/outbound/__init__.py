"""What every sender shares: the transport and the claim-send-record pipeline."""
