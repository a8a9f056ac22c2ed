//! A fast, bounded thread pool in the manner of Java's ThreadPoolExecutor, on a model-checked protocol.
