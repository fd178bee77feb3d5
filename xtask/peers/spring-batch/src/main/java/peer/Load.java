package peer;

import com.zaxxer.hikari.HikariDataSource;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.LocalDateTime;
import java.util.List;
import java.util.function.IntUnaryOperator;
import javax.sql.DataSource;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.configuration.support.MapJobRegistry;
import org.springframework.batch.core.job.builder.FlowBuilder;
import org.springframework.batch.core.job.builder.JobBuilder;
import org.springframework.batch.core.job.flow.Flow;
import org.springframework.batch.core.job.parameters.JobParametersBuilder;
import org.springframework.batch.core.launch.support.TaskExecutorJobOperator;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.repository.support.JdbcJobRepositoryFactoryBean;
import org.springframework.batch.core.step.Step;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.item.database.builder.JdbcBatchItemWriterBuilder;
import org.springframework.batch.infrastructure.item.file.builder.FlatFileItemReaderBuilder;
import org.springframework.batch.infrastructure.item.file.separator.DefaultRecordSeparatorPolicy;
import org.springframework.batch.infrastructure.item.file.transform.DelimitedLineTokenizer;
import org.springframework.core.io.ClassPathResource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import org.springframework.jdbc.support.JdbcTransactionManager;

/**
 * {@code Load URL} creates the JDBC repository, and {@code Load URL FILE CHUNK PARTITIONS} upserts
 * receipts. It is wired by hand, since Spring Boot would only add to the time.
 */
public final class Load {
    private static final String UPSERT = """
        INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (receipt_id) DO UPDATE SET
        account = excluded.account, units = excluded.units, amount = excluded.amount,
        currency = excluded.currency, booked_at = excluded.booked_at, status = excluded.status,
        memo = excluded.memo""";

    record Receipt(long id, String account, int units, BigDecimal amount, String currency,
            LocalDateTime bookedAt, String status, String memo) {

        static Receipt of(List<String> values) {
            return new Receipt(Long.parseLong(values.get(0)), values.get(1), Integer.parseInt(values.get(2)),
                    new BigDecimal(values.get(3)), values.get(4), time(values.get(5)), values.get(6),
                    values.get(7).isEmpty() ? null : values.get(7));
        }

        /** A DateTimeFormatter would take a tenth of the job's time. */
        private static LocalDateTime time(String text) {
            IntUnaryOperator pair = at -> Integer.parseInt(text, at, at + 2, 10);
            return LocalDateTime.of(Integer.parseInt(text, 0, 4, 10), pair.applyAsInt(5), pair.applyAsInt(8),
                    pair.applyAsInt(11), pair.applyAsInt(14), pair.applyAsInt(17));
        }

        void bind(PreparedStatement statement) throws SQLException {
            statement.setLong(1, id);
            statement.setString(2, account);
            statement.setInt(3, units);
            statement.setBigDecimal(4, amount);
            statement.setString(5, currency);
            statement.setObject(6, bookedAt);
            statement.setString(7, status);
            statement.setString(8, memo);
        }
    }

    /** Makes no FieldSet, whose number and date formats would take a fifth of the job's time. */
    static final class Tokenizer extends DelimitedLineTokenizer {
        List<String> values(String line) {
            return doTokenize(line);
        }
    }

    public static void main(String[] arguments) throws Exception {
        var database = new HikariDataSource();
        database.setJdbcUrl(arguments[0].replace("postgres://postgres@", "jdbc:postgresql://"));
        database.setUsername("postgres");
        database.setMinimumIdle(1);
        database.addDataSourceProperty("reWriteBatchedInserts", "true");
        if (arguments.length == 1) {
            var schema = new ClassPathResource("org/springframework/batch/core/schema-postgresql.sql");
            new ResourceDatabasePopulator(schema).execute(database);
            return;
        }

        var factory = new JdbcJobRepositoryFactoryBean();
        factory.setDataSource(database);
        factory.setTransactionManager(new JdbcTransactionManager(database));
        factory.setIsolationLevelForCreate("ISOLATION_READ_COMMITTED");
        factory.afterPropertiesSet();
        JobRepository repository = factory.getObject();

        int chunk = Integer.parseInt(arguments[2]);
        Flow[] partitions = Slice.of(Path.of(arguments[1]), Integer.parseInt(arguments[3])).stream()
                .map(slice -> step(slice, chunk, database, repository))
                .map(step -> new FlowBuilder<Flow>(step.getName()).start(step).build())
                .toArray(Flow[]::new);
        Flow all = new FlowBuilder<Flow>("all").split(new SimpleAsyncTaskExecutor()).add(partitions).build();
        var job = new JobBuilder("import", repository).start(all).end().build();

        var operator = new TaskExecutorJobOperator();
        operator.setJobRepository(repository);
        operator.setJobRegistry(new MapJobRegistry());
        operator.afterPropertiesSet();
        var parameters = new JobParametersBuilder().addString("file", arguments[1]).toJobParameters();
        System.exit(operator.start(job, parameters).getStatus() == BatchStatus.COMPLETED ? 0 : 1);
    }

    private static Step step(Slice slice, int chunk, DataSource database, JobRepository repository) {
        var tokenizer = new Tokenizer();
        var reader = new FlatFileItemReaderBuilder<Receipt>()
                .name("receipts")
                .resource(slice)
                .encoding("UTF-8")
                .linesToSkip(slice.isFirst() ? 1 : 0)
                .recordSeparatorPolicy(new DefaultRecordSeparatorPolicy())
                .lineMapper((line, number) -> Receipt.of(tokenizer.values(line)))
                .build();
        var writer = new JdbcBatchItemWriterBuilder<Receipt>()
                .dataSource(database)
                .sql(UPSERT)
                .itemPreparedStatementSetter(Receipt::bind)
                .assertUpdates(false)
                .build();
        return new StepBuilder(slice.getDescription(), repository)
                .<Receipt, Receipt>chunk(chunk)
                .transactionManager(new JdbcTransactionManager(database))
                .reader(reader)
                .writer(writer)
                .build();
    }
}
