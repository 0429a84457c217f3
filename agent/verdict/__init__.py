"""One verdict from all the evidence, and the incidents that it opens, explains and closes."""
