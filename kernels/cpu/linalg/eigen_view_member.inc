// Eigen includes this within the base class of its views. See eigen_core.h.
[[no_unique_address]] ::partita::EigenViewPoll poll_on_construction;
