"""Source readers and benchmark builders."""
