/** Uses each of tiermem's libraries from outside. */
module org.example.consumer {
    requires io.tiermem.arrow;
    requires io.tiermem.core;
    requires io.tiermem.jlama;
    requires io.tiermem.langchain4j;
    requires io.tiermem.llama;
    requires io.tiermem.jmh;
    requires io.tiermem.micrometer;
    requires io.tiermem.models;
    requires io.tiermem.sim;
}
